#!/usr/bin/env python3
import ops
from charmhelpers.core import host


class Surveyor(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        framework.observe(self.on.config_changed, self.survey)

    def survey(self, _):
        release = host.lsb_release()["DISTRIB_CODENAME"]
        age = "recent" if host.CompareHostReleases(release) >= "focal" else "old"
        self.unit.status = ops.ActiveStatus(f"{release} is {age}")


ops.main(Surveyor)
