"""Keeps a line in its store for each time that it was installed, and shows its resource in its status."""
import os

import ops


class Cellar(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        for name in self.meta.storages:
            framework.observe(self.on[name].storage_attached, self.note_storage)
            framework.observe(self.on[name].storage_detaching, self.note_storage)
        for event in (self.on.install, self.on.start, self.on.upgrade_charm, self.on.stop, self.on.remove):
            framework.observe(event, self.note)
        framework.observe(self.on.install, self.install)
        framework.observe(self.on.config_changed, self.show_menu)
        framework.observe(self.on.add_rack_action, self.add_rack)
        framework.observe(self.on.stores_action, self.list_stores)

    def write(self, line):
        with open(f"/var/log/{self.unit.name.replace('/', '-')}.hooks", "a") as log:
            print(line, file=log)

    def note(self, _):
        self.write(os.environ["JUJU_HOOK_NAME"])

    def note_storage(self, event):
        assert os.path.isdir(event.storage.location)
        self.write(f"{os.environ['JUJU_HOOK_NAME']} {event.storage.full_id}")

    def install(self, _):
        [data] = self.model.storages["data"]
        with open(data.location / "installs", "a") as installs:
            print(self.unit.name, file=installs)

    def show_menu(self, _):
        try:
            path = self.model.resources.fetch("menu")
        except ops.ModelError:
            self.unit.status = ops.BlockedStatus("no menu")
        else:
            self.unit.status = ops.ActiveStatus(f"{path.name}: {path.read_text()[:20]}")

    def add_rack(self, _):
        self.model.storages.request("racks")

    def list_stores(self, event):
        stores = [store for name in self.meta.storages for store in self.model.storages[name]]
        event.set_results({"stores": "\n".join(f"{store.full_id} {store.location}" for store in stores)})


ops.main(Cellar)
