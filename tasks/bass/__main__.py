from tasks.bass import experiment
from tasks.common.app import App, Experiment

if __name__ == "__main__":
    App("bass", lambda _: Experiment("note_f1", True, experiment.run, experiment.search)).main()
