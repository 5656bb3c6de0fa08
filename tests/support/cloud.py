"""The moto that all tests of a process share."""

import urllib.request


def empty_cloud(endpoint):
    urllib.request.urlopen(f"{endpoint}/moto-api/reset", data=b"").close()
