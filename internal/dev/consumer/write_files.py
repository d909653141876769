"""Has real cloud-init read user-data from standard input and write its files below a directory.

Prints the rest of the cloud-config as JSON.
"""
import inspect
import json
import sys

from cloudinit import handlers, util
from cloudinit.config import cc_write_files
from cloudinit.handlers import jinja_template
from cloudinit.sources.helpers import hetzner

root = sys.argv[1]
maybe_b64decode = getattr(util, "maybe_b64decode", None) or hetzner.maybe_b64decode
# Hetzner's data source decodes base64, and every source unpacks gzip.
text = util.decode_binary(util.decomp_gzip(maybe_b64decode(sys.stdin.buffer.read())))
if handlers.type_from_starts_with(text) == "text/jinja2":
    text = jinja_template.render_jinja_payload(text, "user-data", {"v1": {"local_hostname": "rendered"}})
assert handlers.type_from_starts_with(text) == "text/cloud-config", "not a cloud-config"

config = util.load_yaml(text)
files = [dict(entry, path=root + entry["path"], owner="-1:-1") for entry in config.pop("write_files")]
takes_owner = "owner" in inspect.signature(cc_write_files.write_files).parameters
cc_write_files.write_files("write_files", files, *(["-1:-1"] if takes_owner else []))
json.dump(config, sys.stdout, sort_keys=True)
