"""A Heat plug-in that stands in for Nova, Neutron, Cinder, Glance and Octavia.

Each type is a subclass of Heat's own, so the real schemas and the real validation apply. What it would ask of the
cloud it asks of the test instead, at the URL in STAND_IN_URL.
"""
import importlib
import json
import os
import types
import urllib.request

from heat.common import exception
from heat.engine import constraints, resource, translation
from heat.engine.clients import client_exception
from heat.engine.clients.os import glance, nova
from novaclient import exceptions as nova_exceptions
from stevedore import ExtensionManager

MODULES = """
    nova.server nova.server_group cinder.volume
    neutron.net neutron.subnet neutron.router neutron.port neutron.floatingip
    neutron.security_group neutron.security_group_rule
    octavia.loadbalancer octavia.listener octavia.pool octavia.pool_member octavia.health_monitor
""".split()

# Heat's own constraints check these, through the look-ups below.
LOOKED_UP = ("glance.image", "nova.flavor", "nova.keypair")


def ask(context, **question):
    question.update(token=context.auth_token, project=context.project_id)
    request = urllib.request.Request(os.environ["STAND_IN_URL"], json.dumps(question, default=str).encode())
    with urllib.request.urlopen(request, timeout=300) as response:
        answer = json.load(response)
    if "error" in answer:
        raise exception.Error(answer["error"])
    return answer


def get_image(plugin, name):
    found = ask(plugin.context, verb="find", type="image", name=name)
    if not found:
        raise client_exception.EntityMatchNotFound(entity="images", args={"name": name})
    return types.SimpleNamespace(id=name, min_ram=0, min_disk=0, status=found["status"])


def get_flavor(plugin, name):
    found = ask(plugin.context, verb="find", type="flavor", name=name)
    if not found:
        raise nova_exceptions.NotFound(404, f"No Flavor matching {dict(name=name)}.")
    return types.SimpleNamespace(id=name, ram=found["ram"], disk=found["disk"])


def get_keypair(plugin, name):
    if not ask(plugin.context, verb="find", type="keypair", name=name):
        raise exception.EntityNotFound(entity="Key", name=name)


# A look-up gives back the name as the id, so that tests can read a server's properties.
glance.GlanceClientPlugin.get_image = get_image
nova.NovaClientPlugin.get_flavor = get_flavor
nova.NovaClientPlugin.get_keypair = get_keypair
nova.NovaClientPlugin.get_max_microversion = lambda plugin: "2.93"
nova.NovaClientPlugin.absolute_limits = lambda plugin: {"maxServerMeta": 128}


class StandIn:
    @classmethod
    def is_service_available(cls, context):
        return True, None

    def translation_rules(self, properties):
        rules = super().translation_rules(properties) or []
        kept = ("find_image_by_name_or_id", "find_flavor_by_name_or_id")
        return [rule for rule in rules if rule.rule != translation.TranslationRule.RESOLVE or rule.finder in kept]

    def handle_create(self):
        made = ask(self.context, verb="create", type=self.real_type, properties=dict(self.properties))
        self.resource_id_set(made["id"])
        self.data_set("attributes", json.dumps(made))

    def handle_update(self, json_snippet=None, tmpl_diff=None, prop_diff=None):
        if prop_diff:
            ask(self.context, verb="update", type=self.real_type, id=self.resource_id, properties=prop_diff)

    def check_delete_complete(self, *args):
        """Heat calls this until it is true or the stack times out, as it does when Nova will not detach a volume."""
        if not self.resource_id:
            return True
        return "conflict" not in ask(self.context, verb="delete", type=self.real_type, id=self.resource_id)

    def _resolve_attribute(self, name):
        return self._show_resource().get(name)

    def _show_resource(self):
        return json.loads(self.data().get("attributes", "{}"))

    def _nothing(self, *args, **kwargs):
        return None

    def _done(self, *args, **kwargs):
        return True

    handle_delete = prepare_for_replace = restore_prev_rsrc = _nothing
    check_create_complete = check_update_complete = needs_replace_failed = _done
    add_dependencies = resource.Resource.add_dependencies
    get_attribute = resource.Resource.get_attribute
    get_reference_id = resource.Resource.get_reference_id


class Exists(constraints.BaseCustomConstraint):
    """The cloud has every network, volume type and so on but those whose names say otherwise."""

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
    names = ExtensionManager("heat.constraints").names()
    return {name: Exists for name in names if name.startswith(services) and name not in LOOKED_UP}
