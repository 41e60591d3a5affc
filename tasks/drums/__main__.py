from tasks.common import usage

if __name__ == "__main__":
    usage.answer_help("drums")  # before the slow imports

    from tasks.common.app import App, by_kind

    modules = {
        "classifier": "tasks.drums.classifier.experiment",
        "transcriber": "tasks.drums.transcriber.experiment",
        "paper": "tasks.drums.paper",
    }
    App("drums", by_kind(modules)).main()
