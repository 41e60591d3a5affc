from tasks.common import usage

if __name__ == "__main__":
    usage.answer_help("mapping")  # before the slow imports

    from tasks.common.app import App, by_kind

    modules = {
        "table": "tasks.mapping.experiments.table",
        "uncontrol": "tasks.mapping.experiments.uncontrol",
        "envelopes": "tasks.mapping.experiments.envelopes",
        "multiparametric": "tasks.mapping.experiments.multiparametric",
    }
    App("mapping", by_kind(modules)).main()
