"""What a user of python-libjuju does, against the cluster that JUJU_DATA names. It prints what it saw."""

import asyncio
import json
import sys

from juju.model import Model


async def main(charm):
    model = Model()
    await model.connect()
    seen = {"name": model.name, "applications": sorted((await model.get_status()).applications)}

    diary = await model.deploy(charm, application_name="diary", config={"notice": "from Python"})
    await model.wait_for_idle(["diary"], status="active", idle_period=0.5, timeout=180)
    await diary.set_config({"notice": "changed"})
    seen["source"] = (await diary.get_config())["notice"]["source"]
    [unit] = await diary.add_unit()
    await model.block_until(lambda: unit.latest().workload_status_message == "changed", timeout=180)
    seen["relation"] = (await model.integrate("diary", "motd")).key

    action = await (await unit.run_action("history")).wait()
    seen["action"] = [action.status, action.results["hooks"].split("\n")[0]]
    seen["units"] = {name: each.workload_status.status for name, each in (await model.get_status()).applications["diary"].units.items()}
    await model.remove_application("diary", block_until_done=True, timeout=180)
    await model.disconnect()
    print(json.dumps(seen))


asyncio.run(main(sys.argv[1]))
