"""One small stack for each provider, which a variable points at the right place or at a wrong one."""

import json

from tests.fix.servers import HOST, TOKEN
from tests.run.configuration import AWS

BESIDE = """
terraform {
  required_providers {
    %s = { source = "registry.terraform.io/%s" }
  }
}
"""
# Its output stands for a password: only the state has it.
SEED = """
resource "terraform_data" "seed" {}
output "seed" { value = terraform_data.seed.id }
"""


class OnAws:
    wrong, kind = "-var=account=222222222222", "aws_security_group"

    def __init__(self, world):
        self._ec2 = world.aws("ec2")

    def text(self, count=3):
        return AWS + f'resource "{self.kind}" "app" {{\n  count = {count}\n  name_prefix = "app-"\n}}\n'

    def living(self):
        groups = self._ec2.describe_security_groups()["SecurityGroups"]
        return {each["GroupId"] for each in groups if each["GroupName"].startswith("app-")}


class OnPostgres:
    kind = "postgresql_role"

    def __init__(self, right, other):
        self.server, self.other, self.wrong = right, other, f"-var=port={other.port}"
        for server in (right, other):
            for role in server.sql("select rolname from pg_roles where rolname like 'app%'"):
                server.sql(f"drop role {role}")

    def text(self, count=3):
        return (
            (BESIDE % ("postgresql", "hashicorp/postgresql"))
            + f"""
variable "port" {{ default = {self.server.port} }}

provider "postgresql" {{
  host     = "{HOST}"
  port     = var.port
  username = "postgres"
  sslmode  = "disable"
}}

resource "{self.kind}" "app" {{
  count = {count}
  name  = "app${{count.index}}"
}}
"""
        )

    def living(self):
        return set(self.server.sql("select oid from pg_roles where rolname like 'app%'"))


class OnKubernetes:
    kind = "kubernetes_config_map_v1"

    def __init__(self, right, other):
        self.server, self.other, self.wrong = right, other, f"-var=host={other.url}"
        right.empty()
        other.empty()

    def text(self, count=3, steady=0):
        """The variable moves only the first provider. A second one has the `steady` objects."""
        blocks = (
            ("", "var.host", "app", count),
            ('alias = "steady"', json.dumps(self.server.url), "steady", steady),
        )
        text = (
            BESIDE % ("kubernetes", "hashicorp/kubernetes")
            + f'variable "host" {{ default = "{self.server.url}" }}'
        )
        for alias, host, name, number in blocks[: 1 + bool(steady)]:
            text += f"""
provider "kubernetes" {{
  {alias}
  host     = {host}
  token    = "{TOKEN}"
  insecure = true
}}

resource "{self.kind}" "{name}" {{
  provider = kubernetes{".steady" * bool(alias)}
  count    = {number}
  metadata {{ name = "{name}-${{count.index}}" }}
}}
"""
        return text

    def living(self):
        return set(self.server.config_maps().values())
