from tasks.common import checks
from tasks.common.app import App
from tasks.mapping.experiments import envelopes, multiparametric, table, uncontrol

_EXPERIMENTS = {
    module.__name__.rpartition(".")[2]: module.EXPERIMENT
    for module in (table, uncontrol, envelopes, multiparametric)
}

if __name__ == "__main__":
    App(
        "mapping", lambda config: _EXPERIMENTS[checks.one_of("kind", config["kind"], _EXPERIMENTS)]
    ).main()
