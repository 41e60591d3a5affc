from importlib import import_module

from tasks.common import checks
from tasks.common.app import App, Experiment
from tasks.common.networks import Config

_MODULES = {
    "classifier": "classifier.experiment",
    "transcriber": "transcriber.experiment",
    "paper": "paper",
}


def _experiment(config: Config) -> Experiment:
    kind = checks.one_of("kind", config["kind"], _MODULES)
    return import_module(f"tasks.drums.{_MODULES[kind]}").EXPERIMENT


if __name__ == "__main__":
    App("drums", _experiment).main()
