"""Drums in audio: labelling samples, and turning takes into timed hits."""

from tasks.drums.classifier.model import Classifier, Verdict
from tasks.drums.transcriber.listener import Listener, hits_in
from tasks.drums.transcriber.model import Hit, Transcriber

__all__ = ["Classifier", "Hit", "Listener", "Transcriber", "Verdict", "hits_in"]
