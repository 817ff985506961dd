import datetime
import pathlib

import ops


class Custodian(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        framework.observe(self.on.start, self.start)
        framework.observe(self.on.config_changed, self.configure)
        framework.observe(self.on.lender_relation_created, self.lend)
        framework.observe(self.on.borrower_relation_changed, self.borrow)
        framework.observe(self.on.secret_changed, self.refresh)
        framework.observe(self.on.secret_expired, self.renew)
        framework.observe(self.on.secret_remove, self.discard)
        framework.observe(self.on.issue_action, self.issue)
        framework.observe(self.on.inspect_action, self.inspect)

    def note(self, line):
        with open(f"/var/log/{self.app.name}.notes", "a") as notes:
            print(line, file=notes)

    def start(self, _):
        self.note("start")

    def configure(self, _):
        marker = pathlib.Path(f"/var/lib/{self.app.name}.rebooted")
        if self.config["reboot"] and not marker.exists():
            marker.touch()
            self.unit.reboot(now=True)
        if self.config["reboot"]:
            self.note("configured after the reboot")
        try:
            login = self.config.get("login")
            self.show(login and self.model.get_secret(id=login, label="login").get_content(refresh=True))
        except ops.SecretNotFoundError:
            self.unit.status = ops.BlockedStatus("may not read the login")

    def show(self, login):
        # This is careless on purpose: the test sees that the password is masked.
        self.unit.status = ops.ActiveStatus(f"logs in with {login['password']}" if login else "no login")
        if login:
            self.note(f"login {login['password']}")

    def lend(self, event):
        try:
            key = ops.hookcmds.secret_info_get(label="own").id
        except ops.hookcmds.Error:
            key = self.app.add_secret({"key": "1"}, label="own", description="The key.", rotate=ops.SecretRotate.DAILY).id
        key = self.model.get_secret(id=key)
        key.grant(event.relation)
        event.relation.data[self.app]["key"] = key.id

    def borrow(self, event):
        if uri := event.relation.data[event.app].get("key"):
            self.model.get_secret(id=uri, label="lent").get_content()

    def refresh(self, event):
        if event.secret.id == self.config.get("login"):
            return self.show(event.secret.get_content(refresh=True))
        keys = [event.secret.get_content(), event.secret.peek_content(), event.secret.get_content(refresh=True)]
        self.note(f"changed {event.secret.label} " + " ".join(each["key"] for each in keys))

    def renew(self, event):
        self.note(f"expired {event.secret.label} {event.revision}")
        event.secret.set_content({"key": str(event.revision + 1)})

    def discard(self, event):
        self.note(f"remove {event.secret.label} {event.revision}")
        event.remove_revision()

    def issue(self, event):
        event.log("issuing")
        key = self.model.get_secret(label="own")
        key.set_info(expire=datetime.timedelta(seconds=event.params["seconds"]))

    def inspect(self, event):
        info = self.model.get_secret(label="own").get_info()
        ops.hookcmds.open_port("tcp", 8443, endpoints=["lender"])
        [port] = ops.hookcmds.opened_ports(endpoints=True)
        goal = ops.hookcmds.goal_state()
        binding = self.model.get_binding("lender").network
        event.set_results({
            "secret": f"{info.label} {info.revision} {info.description} {info.rotation.value}",
            "expires": info.expires.isoformat() if info.expires else "never",
            "rotates": info.rotates.isoformat(),
            "port": f"{port.port} {port.endpoints}",
            "goal": " ".join(f"{name}={each.status}" for name, each in goal.relations["lender"].items()),
            "status": f"{self.app.status.name} {self.unit.status.name}",
            "address": str(binding.ingress_address),
            "model": self.model.get_relation("lender").remote_model.uuid == self.model.uuid,
        })


ops.main(Custodian)
