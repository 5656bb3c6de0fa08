"""The examples of docs/pipelines.md, as printed."""

import json
import re
from pathlib import Path

import pytest

from tests.e2e.programs import TOOLS
from tests.run.configuration import environment_in, execute

pytestmark = [pytest.mark.e2e, pytest.mark.release]

DOCS = (Path(__file__).parents[2] / "docs/pipelines.md").read_text(encoding="utf-8")
UNIT = """
variable "upstream" { default = "none" }

resource "terraform_data" "kept" { input = var.upstream }

output "id" { value = terraform_data.kept.id }
"""
LEGACY = 'resource "terraform_data" "legacy" {}\n'
FORGET = "removed {\n from = terraform_data.legacy\n lifecycle { destroy = false }\n}\n"
BACKEND = """
remote_state {{
  backend  = "s3"
  generate = {{ path = "backend.tf", if_exists = "overwrite" }}
  config = {{
    bucket                  = "{bucket}"
    key                     = "${{path_relative_to_include()}}/terraform.tfstate"
    region                  = "us-east-1"
    use_path_style          = true
    use_lockfile            = true
    skip_metadata_api_check = true
  }}
}}
"""
INCLUDE = 'include "root" { path = find_in_parent_folders("root.hcl") }\n'
DEPENDENCY = """
dependency "upstream" {{
  config_path  = "../{}"
  mock_outputs = {{ id = "mock" }}
}}

inputs = {{ upstream = dependency.upstream.outputs.id }}
"""


def examples(heading):
    section = DOCS.partition(f"### {heading}\n")[2].partition("\n##")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


def steps_of(yaml):
    return re.findall(r"- run: (.*)", yaml)


def declared(world):
    """By key: the deletes and forgets of each plan that makes a loss certain."""
    plans, stored = {}, [json.loads(item["intent"]["S"]) for item in world.ledger() if "intent" in item]
    for plan in sorted(stored, key=lambda plan: plan["start"]):
        assert plan["complete"]
        plans[plan["key"]] = sorted({(o[0], o[1]) for o in plan["objects"] if o[0] != "unsure"})
    return plans


def test_github_actions(world, new_configuration):
    configuration = new_configuration(UNIT + LEGACY)
    for text in (UNIT + LEGACY, UNIT + FORGET):
        configuration.write(text)
        for step in steps_of(*examples("GitHub Actions")):
            assert configuration.follow(step).stderr == ""

    assert declared(world) == {configuration.key.name: [("forget", "terraform_data.legacy")]}
    assert world.serve(5) == []


@pytest.mark.parametrize("way", ["workflow", "binary"])
def test_atlantis_in_a_workspace(world, new_configuration, way):
    configuration, (workflow, script) = new_configuration(UNIT + LEGACY), examples("Atlantis")
    programs, plan = configuration.folder / "bin", configuration.folder / "app-blue.tfplan"
    programs.mkdir()
    if way == "binary":
        (programs / "terraform1.15.5").write_text(script.replace("/opt/terraform", str(TOOLS / "bin")))
        (programs / "terraform1.15.5").chmod(0o755)
    else:
        (programs / "terraform1.15.5").symlink_to(TOOLS / "bin/terraform")
    configuration.environment |= {
        "PATH": f"{configuration.environment['PATH']}:{programs}",
        "ATLANTIS_TERRAFORM_VERSION": "1.15.5",
        "WORKSPACE": "blue",
        "PLANFILE": str(plan),
    }
    (apply,) = steps_of(workflow) if way == "workflow" else ['terraform1.15.5 apply -input=false "$PLANFILE"']
    assert "Terraform v1.15.5" in configuration.follow("terraform1.15.5 version").stdout
    configuration.follow("terraform1.15.5 workspace new blue")

    for text in (UNIT + LEGACY, UNIT + FORGET):
        configuration.write(text)
        configuration.follow('terraform1.15.5 plan -input=false -refresh -out "$PLANFILE"')
        assert configuration.follow(apply).stderr == ""

    assert declared(world) == {f"env:/blue/{configuration.key.name}": [("forget", "terraform_data.legacy")]}
    assert plan.exists() == (way == "binary")
    assert world.serve(5) == []


def test_terragrunt_on_three_units_with_saved_and_leftover_plans(world, tmp_path, program):
    (example,) = examples("Terragrunt")
    setting, _, commands = example.replace("guard-terraform", f"guard-{program}").partition("\n")
    environment, live = (
        environment_in(tmp_path) | {"TG_NO_AUTO_PROVIDER_CACHE_DIR": "true"},
        tmp_path / "live",
    )
    units = {"network": "", "database": DEPENDENCY.format("network"), "app": DEPENDENCY.format("database")}
    for name, dependency in units.items():
        (live / name).mkdir(parents=True)
        (live / name / "terragrunt.hcl").write_text(INCLUDE + dependency)
        (live / name / "main.tf").write_text(UNIT + LEGACY)
    (live / "root.hcl").write_text(BACKEND.format(bucket=world.bucket))

    def shell(text, folder=live):
        done = execute(
            ["sh", "-ec", f"{setting}\n{text}"], folder, environment | {"TFSTATE_GUARD_STRICT": "1"}
        )
        return done.stdout + done.stderr

    shell("terragrunt run --all --non-interactive -- apply")
    shell("terragrunt plan -destroy -out=tfplan", live / "app")
    assert list((live / "app").rglob("tfplan"))
    for name in units:
        (live / name / "main.tf").write_text(UNIT + FORGET)

    shell(commands)

    assert len(list((live / "plans").rglob("*.tfplan"))) == 3
    forgets = [("forget", "terraform_data.legacy")]
    assert declared(world) == {f"{name}/terraform.tfstate": forgets for name in units}
    assert shell("terragrunt run --all --non-interactive -- plan").count("No changes.") == 3
    shell("terragrunt apply -auto-approve", live / "app")
    assert declared(world)["app/terraform.tfstate"] == []
    shell("terragrunt run --all --non-interactive -- destroy")
    assert world.serve(5) == []
