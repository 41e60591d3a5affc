from tasks.bass import experiment
from tasks.common.app import App

if __name__ == "__main__":
    App("bass", lambda _: experiment.EXPERIMENT).main()
