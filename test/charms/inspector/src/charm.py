import ops
from ops.interface_kube_control import KubeControlRequirer


class Inspector(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        self.control = KubeControlRequirer(self, schemas="0,1")
        self.user = f"system:node:{self.unit.name}"
        framework.observe(self.on.kube_control_relation_joined, self.ask)
        framework.observe(self.on.creds_action, self.show)
        framework.observe(self.on.collect_unit_status, self.report)

    def ask(self, _):
        self.control.set_auth_request(self.user, "system:masters")

    def show(self, event):
        relation = self.model.get_relation("kube-control")
        event.set_results({"creds": relation.data[next(iter(relation.units))]["creds"]})

    def report(self, event):
        if not self.control.is_ready:
            return event.add_status(ops.WaitingStatus("no credentials"))
        self.control.create_kubeconfig("/nonexistent", "/root/inspector.kubeconfig", "root", self.user)
        event.add_status(ops.ActiveStatus())


ops.main(Inspector)
