from charms.reactive import Endpoint


class LedgerRequires(Endpoint):
    def introduce(self, name):
        for relation in self.relations:
            relation.to_publish_raw["who"] = name

    @property
    def host(self):
        return self.relations[0].received_app_raw["host"]
