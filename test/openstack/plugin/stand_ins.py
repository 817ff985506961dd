"""A Heat plug-in that stands in for Nova, Neutron, Cinder and Octavia.

Each type is a subclass of Heat's own, so the real property and attribute schemas apply. What it would ask of the
cloud it asks of the test instead, at the URL in STAND_IN_URL.
"""
import importlib
import json
import os
import urllib.request

from heat.common import exception
from heat.engine import constraints, resource, translation
from keystoneauth1 import exceptions as keystone
from stevedore import ExtensionManager

MODULES = """
    nova.server nova.server_group cinder.volume
    neutron.net neutron.subnet neutron.router neutron.port neutron.floatingip neutron.security_group
    octavia.loadbalancer octavia.listener octavia.pool octavia.pool_member octavia.health_monitor
""".split()


def ask(**question):
    request = urllib.request.Request(os.environ["STAND_IN_URL"], json.dumps(question, default=str).encode())
    with urllib.request.urlopen(request, timeout=300) as response:
        answer = json.load(response)
    if "error" in answer:
        raise exception.Error(answer["error"])
    return answer


class StandIn:
    @classmethod
    def is_service_available(cls, context):
        return True, None

    def translation_rules(self, properties):
        rules = super().translation_rules(properties) or []
        return [rule for rule in rules if rule.rule != translation.TranslationRule.RESOLVE]

    def validate(self):
        try:
            super().validate()
        except (keystone.EndpointNotFound, keystone.EmptyCatalog):
            pass

    def handle_create(self):
        made = ask(verb="create", type=self.real_type, properties=dict(self.properties))
        self.resource_id_set(made["id"])
        self.data_set("attributes", json.dumps(made))

    def handle_update(self, json_snippet=None, tmpl_diff=None, prop_diff=None):
        if prop_diff:
            ask(verb="update", type=self.real_type, id=self.resource_id, properties=prop_diff)

    def handle_delete(self):
        if self.resource_id:
            ask(verb="delete", type=self.real_type, id=self.resource_id)

    def _resolve_attribute(self, name):
        return json.loads(self.data().get("attributes", "{}")).get(name)

    def _show_resource(self):
        return {}

    def _nothing(self, *args, **kwargs):
        return None

    def _done(self, *args, **kwargs):
        return True

    prepare_for_replace = restore_prev_rsrc = _nothing
    check_create_complete = check_update_complete = check_delete_complete = needs_replace_failed = _done
    add_dependencies = resource.Resource.add_dependencies
    get_attribute = resource.Resource.get_attribute
    get_reference_id = resource.Resource.get_reference_id


class Exists(constraints.BaseCustomConstraint):
    """The cloud has every image, flavor and network but those whose names say otherwise."""

    def validate(self, value, context):
        self._error_message = f"The cloud has no {value}."
        return not str(value).startswith("no-such-")


def resource_mapping():
    modules = [importlib.import_module(f"heat.engine.resources.openstack.{name}") for name in MODULES]
    return {
        name: type(real.__name__, (StandIn, real), {"real_type": name})
        for module in modules
        for name, real in module.resource_mapping().items()
    }


def constraint_mapping():
    services = ("nova.", "neutron.", "glance.", "cinder.", "octavia.")
    return {name: Exists for name in ExtensionManager("heat.constraints").names() if name.startswith(services)}
