"""Uses Magnum's API through openstacksdk with one entry of clouds.yaml, and prints what it saw as JSON."""

import json
import sys

import openstack

magnum = openstack.connect(cloud=sys.argv[1]).container_infrastructure_management
template = magnum.create_cluster_template(
    name="from-sdk", coe="kubernetes", image_id="debian", flavor_id="small", labels={}
)
renamed = magnum.update_cluster_template(template, name="renamed")
found = magnum.find_cluster_template("renamed")
magnum.delete_cluster_template(template)
clusters = [magnum.get_cluster(cluster.id) for cluster in magnum.clusters()]
print(
    json.dumps(
        {
            "renamed": renamed.name,
            "found": found.uuid == template.uuid,
            "templates": [each.name for each in magnum.cluster_templates()],
            "clusters": {cluster.name: cluster.status for cluster in clusters},
        }
    )
)
