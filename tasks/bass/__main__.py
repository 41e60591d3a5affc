from tasks.common import usage

if __name__ == "__main__":
    usage.answer_help("bass")  # before the slow imports

    from tasks.common.app import App

    kinds = {
        "accompanist": "tasks.bass.accompanist.task:AccompanistTask",
        "thesis": "tasks.bass.thesis.task:ThesisTask",
    }
    App.of_kinds("bass", "bassist", kinds).main()
