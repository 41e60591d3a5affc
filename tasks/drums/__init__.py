"""Drums in audio: labelling samples, and turning takes into timed hits."""

from typing import TYPE_CHECKING

from tasks.common import lazy

if TYPE_CHECKING:
    from tasks.drums.classifier.model import Classifier, Verdict
    from tasks.drums.transcriber.listener import Listener, hits_in
    from tasks.drums.transcriber.model import Hit, Transcriber

__all__ = ["Classifier", "Hit", "Listener", "Transcriber", "Verdict", "hits_in"]

_MODULES = {
    "Classifier": "classifier.model",
    "Verdict": "classifier.model",
    "Listener": "transcriber.listener",
    "hits_in": "transcriber.listener",
    "Hit": "transcriber.model",
    "Transcriber": "transcriber.model",
}
__getattr__ = lazy.attributes(__name__, _MODULES)
