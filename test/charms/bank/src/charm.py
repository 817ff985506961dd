import ops


class Bank(ops.CharmBase):
    stored = ops.StoredState()

    def __init__(self, framework):
        super().__init__(framework)
        self.stored.set_default(upgrades=0)
        for event in (self.on.config_changed, self.on.ledger_relation_joined, self.on.leader_elected):
            framework.observe(event, self.serve)
        framework.observe(self.on.upgrade_charm, self.count_upgrade)
        framework.observe(self.on.clients_action, self.list_clients)
        framework.observe(self.on.collect_unit_status, self.report)

    def serve(self, _):
        self.unit.set_ports(5432)
        self.unit.set_workload_version("1.2")
        if not self.unit.is_leader():
            return
        content = {"password": self.config["password"]}
        try:
            secret = self.model.get_secret(label="login")
            secret.set_content(content)
        except ops.SecretNotFoundError:
            secret = self.app.add_secret(content, label="login")
        for relation in self.model.relations["ledger"]:
            secret.grant(relation)
            address = self.model.get_binding(relation).network.ingress_address
            relation.data[self.app].update({"login": secret.get_info().id, "host": str(address)})

    def count_upgrade(self, _):
        self.stored.upgrades += 1

    def list_clients(self, event):
        event.log("counting")
        names = [relation.data[unit].get("who", "") for relation in self.model.relations["ledger"] for unit in relation.units]
        event.set_results({"clients": {"names": event.params["prefix"] + ",".join(sorted(names))}, "planned": self.app.planned_units()})

    def report(self, event):
        event.add_status(ops.ActiveStatus(f"upgraded {self.stored.upgrades} times"))


ops.main(Bank)
