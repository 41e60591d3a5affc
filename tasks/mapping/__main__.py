from tasks.common import usage

if __name__ == "__main__":
    usage.answer_help("mapping")  # before the slow imports

    from tasks.common.app import App

    kinds = {
        "table": "tasks.mapping.experiments.table:TableTask",
        "uncontrol": "tasks.mapping.experiments.uncontrol:UncontrolTask",
        "envelopes": "tasks.mapping.experiments.envelopes:EnvelopesTask",
        "multiparametric": "tasks.mapping.experiments.multiparametric:MultiparametricTask",
    }
    App.of_kinds("mapping", "kind", kinds).main()
