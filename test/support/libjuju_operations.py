"""The everyday operations through python-libjuju, on the cluster that JUJU_DATA names.

The first argument names a step, and the second is the directory with the charms. It prints what it saw.
"""

import asyncio
import io
import json
import sys
from pathlib import Path

from juju.client import client
from juju.model import Model

directory = Path(sys.argv[2])


async def until(model, condition):
    await model.block_until(condition, timeout=60, wait_period=0.1)


async def says(model, name, text):
    units = lambda: model.applications[name].units
    await until(model, lambda: units() and all(text in unit.workload_status_message for unit in units()))
    return units()[0].workload_status_message


async def deploy(model):
    (directory / "first.txt").write_text("first")
    resources = {"parcel": str(directory / "first.txt")}
    courier = await model.deploy(directory / "courier", resources=resources, storage={"bag": "2,10M"})
    status = await says(model, "courier", "parcel")
    return [status, (await courier.units[0].run("storage-list", block=True)).results["stdout"].split()]


async def run(model):
    [unit] = model.applications["courier"].units
    action = await unit.run("echo $JUJU_UNIT_NAME $(config-get jammed); echo oops >&2; exit 3", block=True)
    late = await unit.run("sleep 60", timeout=1, block=True)
    facade = client.ActionFacade.from_connection(model.connection())
    everywhere = await facade.RunOnAllMachines(commands="echo $((6 * 7))", timeout=0)
    outputs = [await model.get_action_output(each.action.tag, wait=60) for each in everywhere.actions]
    [operation] = (await facade.Operations(entities=[{"tag": everywhere.operation}])).results
    listed = await facade.ListOperations(applications=["courier"])
    return {
        "unit": [action.status, action.results],
        "late": late.status,
        "machines": [output["stdout"] for output in outputs],
        "operation": [operation.status, operation.summary, operation.started <= operation.completed],
        "listed": [each.status for each in listed.results],
    }


async def progress(model):
    courier = model.applications["courier"]
    action = await courier.units[0].run_action("knock")
    facade = client.ActionFacade.from_connection(model.connection())
    [watch] = (await facade.WatchActionsProgress(entities=[{"tag": f"action-{action.id}"}])).results
    call = {"type": "StringsWatcher", "version": 1, "request": "Next", "id": watch.watcher_id}
    more = lambda: asyncio.wait_for(model.connection().rpc(dict(call)), 60)
    lines = watch.changes or (await more())["response"]["changes"]
    # The action cannot end until the test has seen its first line.
    print("knocked", file=sys.stderr, flush=True)
    lines += (await more())["response"]["changes"]
    messages = [json.loads(line)["message"] for line in lines]
    return {"messages": messages, "status": (await action.wait()).status, "actions": await courier.get_actions()}


async def log(model):
    [unit] = model.applications["courier"].units
    await unit.run("juju-log --log-level WARNING said before; juju-log too quiet", block=True)
    target = io.StringIO()
    # This is what `Model.debug_log` would do, but that passes an argument which the library itself refuses.
    filters = dict(include=[unit.tag], exclude=[], include_module=[], exclude_module=[], level="WARNING", limit=100)
    await model.connect(**model.connection().connect_params(), debug_log_conn=target, debug_log_params=filters)
    await until(model, lambda: "said before" in target.getvalue())
    await unit.run("juju-log --log-level ERROR said after", block=True)
    await until(model, lambda: "said after" in target.getvalue())
    return target.getvalue().splitlines()


async def refresh(model):
    (directory / "courier/version").write_text("2")
    await model.applications["courier"].refresh(path=directory / "courier")
    return await says(model, "courier", "version 2")


async def attach(model):
    courier = model.applications["courier"]
    courier.attach_resource("parcel", "second.txt", io.BytesIO(b"second"))
    status = await says(model, "courier", "parcel second")
    parcel = (await courier.get_resources())["parcel"]
    return [status, parcel.serialize()]


async def secret(model):
    uri = await model.add_secret("letter", ["word=sesame"], info="For the courier")
    await model.grant_secret("letter", "courier")
    await model.applications["courier"].set_config({"letter": uri})
    first = await says(model, "courier", "word SESAME")
    await model.update_secret("letter", ["word=barley"])
    second = await says(model, "courier", "word BARLEY")
    [listed] = await model.list_secrets(show_secrets=True)
    await model.applications["courier"].reset_config(["letter"])
    await model.revoke_secret("letter", "courier")
    await model.remove_secret("letter")
    facts = [listed.uri == uri, listed.label, listed.description, listed.latest_revision, listed.value.data]
    return [first, second, facts, len(await model.list_secrets())]


async def resolved(model):
    courier = model.applications["courier"]
    [unit] = courier.units
    await courier.set_config({"jammed": "yes"})
    await until(model, lambda: unit.latest().workload_status == "error")
    await unit.resolved()
    await until(model, lambda: unit.latest().workload_status == "active")
    facade = client.ApplicationFacade.from_connection(model.connection())
    info = (await facade.UnitsInfo(entities=[{"tag": unit.tag}])).results[0].result
    return [info.leader, [relation.endpoint for relation in info.relation_data]]


async def by_name(model):
    application = await model.deploy("courier", application_name="fetched", channel="1/stable")
    first = [await says(model, "fetched", "parcel"), application.charm_url]
    await application.refresh(channel="2/edge")
    return [*first, await says(model, "fetched", "version 20"), model.applications["fetched"].charm_url]


async def main():
    model = Model()
    await model.connect()
    try:
        print(json.dumps(await globals()[sys.argv[1]](model)))
    finally:
        await model.disconnect()


asyncio.run(main())
