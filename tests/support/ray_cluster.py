"""Two Ray nodes on loopback. It prints the address, and each line of input stops the second."""

import sys
from unittest.mock import patch

from ray.cluster_utils import Cluster

if __name__ == "__main__":
    cluster = Cluster()
    local = {"node_ip_address": "127.0.0.1", "include_dashboard": False}
    try:
        # That process would query the cloud providers' metadata addresses.
        with patch("ray._private.node.Node.start_api_server"):
            cluster.add_node(num_cpus=int(sys.argv[1]), **local)
            second = cluster.add_node(num_cpus=1, **local)
        print(cluster.address, flush=True)
        for _ in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
            print("stopped", flush=True)
    finally:
        cluster.shutdown()
