"""Debian's nginx with `deploy/nginx.conf`. Only the addresses and the certificate's paths are changed."""

import os
import shutil
import subprocess

import pytest

from tests.support.hosts import ROOT, Host, running

SITE = (ROOT / "deploy/nginx.conf").read_text()
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
MAIN = """daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{ log_format replica '$upstream_addr $status $request'; access_log access.log replica;
client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi;
scgi_temp_path scgi;
{site}
}}"""


def make_certificate(folder):
    """For 127.0.0.1, and its own authority."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem"


def nginx(folder, port, replicas, *, strip):
    """`folder` has the certificate, and gets `access.log`."""
    if NGINX is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nginx is not installed.")
    changes = {
        "127.0.0.1:8123;": f"127.0.0.1:{replicas[0].port};",
        "127.0.0.1:8124;": f"127.0.0.1:{replicas[1].port};",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/towpath": str(folder),
        "http://towpath;": "http://towpath/;" if strip else "http://towpath;",
    }
    site = SITE
    for ours, tested in changes.items():
        assert ours in site
        site = site.replace(ours, tested)
    (folder / "nginx.conf").write_text(MAIN.format(site=site))
    command = [NGINX, "-e", "stderr", "-p", folder, "-c", "nginx.conf"]
    host = Host(command, port=port, folder=folder)
    host.url, host.probe = f"https://127.0.0.1:{port}/towpath", "/ok"
    return running(host)
