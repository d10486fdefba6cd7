"""The dashboard's server, without a browser."""

import http.client
import json
import socket
from contextlib import closing

import pytest

from receiver import InputError, Receiver
from receiver.bus.messages import encode
from receiver.dashboard.server import Dashboard
from tests.support import receive


def test_the_server_answers_only_to_local_names_and_its_own_paths():
    _, receiver = receive(slots=1)
    with closing(Dashboard(0)) as dashboard:
        dashboard.send(receiver.run, encode(receiver.run))
        address = dashboard.url.split("/")[2]

        def get(path, host=address):
            with closing(http.client.HTTPConnection(address)) as connection:
                connection.request("GET", path, headers={"Host": host})
                reply = connection.getresponse()
                return reply.status, reply.read()

        assert json.loads(get("/messages?after=-0")[1])["run"] == receiver.run.run
        assert get("/messages?after=-0", "localhost.example")[0] == 403
        assert get("/server.py")[0] == get("/messages?after=x")[0] == 404


def test_a_dashboard_port_in_use_is_named():
    with (
        socket.create_server(("127.0.0.1", 0)) as holder,
        pytest.raises(InputError, match="in use"),
    ):
        Receiver(bind="none", dashboard=True, dashboard_port=holder.getsockname()[1])
