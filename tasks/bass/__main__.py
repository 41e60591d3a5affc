from tasks.bass import experiment
from tasks.common.app import App

if __name__ == "__main__":
    App("bass", "note_f1", True, experiment.run, experiment.search).main()
