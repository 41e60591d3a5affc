from tasks.common import usage

if __name__ == "__main__":
    usage.answer_help("bass")  # before the slow imports

    from tasks.bass import experiment
    from tasks.common.app import App

    App("bass", lambda _: experiment.EXPERIMENT).main()
