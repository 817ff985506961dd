from charmhelpers.core import hookenv
from charms.reactive import endpoint_from_flag, hook, when, when_not


@hook("leader-elected")
def lead():
    hookenv.leader_set(motto="no: yes")


@when_not("endpoint.ledger.joined")
def alone():
    hookenv.status_set("waiting", "no ledger")


@when("endpoint.ledger.joined")
def audit():
    ledger = endpoint_from_flag("endpoint.ledger.joined")
    ledger.introduce(hookenv.local_unit())
    hookenv.status_set("active", f"auditing {ledger.host}")
