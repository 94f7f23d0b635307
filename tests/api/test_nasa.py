"""Real engines, from NASA's file through HTTP and Redis to the planner."""

import numpy as np

from rulstream import Client
from tests.api.calls import near
from tests.commands import succeeds, table
from tests.lives import estimate
from tests.needs import public_data
from tests.servers import running_service

LITERATURE_CAP = 125


def test_a_test_set_of_six_conditions_is_served_as_predicted_and_accurately(tmp_path, redis_url):
    file = public_data("cmapss/test_FD002.txt.gz")
    with running_service(tmp_path, "--redis", f"{redis_url}/7") as server:
        assert " 0 refused" in succeeds("replay", file, "--url", server.url).stdout
        with Client(server.url) as client:
            served = {one["engine_id"]: one for one in client.engines()}
    assert {name: (estimate(one), one["status"]) for name, one in served.items()} == {
        row["engine_id"]: (near(list(map(float, estimate(row)))), row["status"])
        for row in table(succeeds("predict", file).stdout)
    }
    truth = np.loadtxt(public_data("cmapss/RUL_FD002.txt.gz"))
    rul = np.array([served[str(n + 1)]["rul"] for n in range(len(truth))])
    error = rul.clip(max=LITERATURE_CAP) - truth.clip(max=LITERATURE_CAP)
    assert np.sqrt(np.mean(error**2)) <= 10.3
