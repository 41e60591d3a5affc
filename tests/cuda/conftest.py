"""Triton's kernels run on a GPU where there is one, and in its interpreter otherwise."""

import os

import pytest
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(scope="session")
def cuda():
    pytest.importorskip("triton")
    from reservoir_torch.kernels import cuda

    return cuda


@pytest.fixture(scope="session")
def device():
    return "cuda" if torch.cuda.is_available() else "cpu"
