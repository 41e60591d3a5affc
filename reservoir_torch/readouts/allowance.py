"""When the products of rounded rows may stand in for the exact ones.

Rounding adds a little to each feature's summed squares, as more ridge would. A solution hardly
moves if that is small beside alpha, or beside the data's spread in its narrowest direction.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from torch import Tensor

from reservoir_torch.kernels import blank
from reservoir_torch.readouts.algebra import factorise
from reservoir_torch.readouts.summary import Rows

_OF_ALPHA = 0.01
_OF_SPREAD = 0.02
_HEADROOM = 16  # a check is made for so many times the noise so far, to serve later rows too
_ROWS_A_FEATURE = 2  # with fewer, the narrowest spread is next to nothing
_RETRY_AFTER = 16  # times the rows at which a check failed


class RoundedProducts(Protocol):
    def noise(self) -> Tensor:
        """(S, F) what rounding adds to the summed squares."""

    def add_to(self, gram: Tensor, cross: Tensor) -> None:
        """As `algebra.add_products` does."""


def with_tolerance(chunks: Iterable[Rows], alpha: float) -> Iterator[Rows]:
    """For a solution at `alpha` or more. The nth of equal chunks may add 1/n of its share."""
    rows = 0
    for chunk in chunks:
        rows += chunk.size
        yield chunk._replace(tolerance=_OF_ALPHA * alpha / max(rows, 1))


class Allowance(NamedTuple):
    """One Gram matrix's account of the noise that no alpha covers."""

    spent: Tensor | float = 0.0  # (S, F)
    proven: Tensor | float = 0.0  # (S, F) what its spread is known to cover
    rows: int = 0  # that were offered
    retry_from: int = 0

    def is_worth_trying(self, rows: Rows, features: int) -> bool:
        seen = self.rows + rows.size
        return seen >= self.retry_from and (
            rows.tolerance > 0 or seen >= _ROWS_A_FEATURE * features
        )

    def passed_over(self, rows: Rows) -> "Allowance":
        return self._replace(rows=self.rows + rows.size)

    def add(
        self, products: RoundedProducts, rows: Rows, gram: Tensor, cross: Tensor
    ) -> "Allowance | None":
        """Add the `products` of `rows` if their noise is covered, and return the new account."""
        noise = products.noise()
        spent = self.spent + (noise - rows.tolerance * rows.size).clamp(min=0)
        account = self.passed_over(rows)._replace(spent=spent)
        if (spent <= self.proven).all():
            products.add_to(gram, cross)
            return account
        if account.rows < _ROWS_A_FEATURE * gram.shape[1] or not spent.isfinite().all():
            return None
        new_gram = _copy(gram)
        new_cross = cross.clone()
        products.add_to(new_gram, new_cross)
        for proven in (_HEADROOM * spent.maximum(noise), spent):
            if _exceeds(new_gram, proven / _OF_SPREAD):
                gram.copy_(new_gram)
                cross.copy_(new_cross)
                return account._replace(proven=proven)
        return None

    def refused(self, rows: Rows, features: int) -> "Allowance":
        seen = self.rows + rows.size
        least = _ROWS_A_FEATURE * features
        return self._replace(rows=seen, retry_from=_RETRY_AFTER * seen if seen >= least else least)


def _copy(gram: Tensor) -> Tensor:
    return blank(gram, gram.shape, zeroed=False).copy_(gram)


def _exceeds(gram: Tensor, diagonal: Tensor) -> bool:
    """Whether each matrix stays positive definite without its `diagonal` (S, F)."""
    rest = _copy(gram)
    rest.diagonal(dim1=1, dim2=2).sub_(diagonal)
    return not factorise(rest).any()
