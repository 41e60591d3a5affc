from tasks.common import usage

if __name__ == "__main__":
    usage.answer_help("drums")  # before the slow imports

    from tasks.common.app import App

    kinds = {
        "classifier": "tasks.drums.classifier.task:ClassifierTask",
        "transcriber": "tasks.drums.transcriber.task:TranscriberTask",
        "paper": "tasks.drums.paper:PaperTask",
    }
    App.of_kinds("drums", "kind", kinds).main()
