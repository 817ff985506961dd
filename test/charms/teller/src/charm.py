import ops


class Teller(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        framework.observe(self.on.collect_unit_status, self.report)

    def report(self, event):
        relation = self.model.get_relation("ledger")
        login = relation and relation.active and relation.data[relation.app].get("login")
        if not login:
            return event.add_status(ops.BlockedStatus("needs a bank"))
        relation.data[self.unit]["who"] = self.unit.name
        password = self.model.get_secret(id=login, label="bank").get_content(refresh=True)["password"]
        event.add_status(ops.ActiveStatus(f"{password} at {relation.data[relation.app]['host']}"))


ops.main(Teller)
