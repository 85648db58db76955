import httpx
import pytest

from rawgate import __version__
from support.backend import Backend, FakeModel, listening
from support.gateway import serving

ENTRY = {"model": "qwen2.5", "family": "qwen2.5"}


@pytest.fixture
def shown():
    with listening(Backend(models={"qwen2.5:latest": FakeModel(), "other:latest": FakeModel()})) as backend:

        def shown(entry=ENTRY, key="secret", **settings):
            backends = {"local": {"url": backend.url, "api_key": key}}
            with serving({"backends": backends, "models": {"m": entry}, "api_keys": [key], **settings}) as url:
                return httpx.get(f"{url}/v1/models/m", headers={"authorization": f"Bearer {key}"}).json()["rawgate"]

        yield shown


def test_the_fingerprint_outlasts_a_restart_and_holds_no_secret(shown):
    first = shown()
    assert (first["version"], first["tracks_weights"]) == (__version__, True)
    assert shown(key="another") == first


def test_it_follows_the_settings_and_the_model(shown):
    first = shown()
    warmer = shown(defaults={"sampling": {"temperature": 1.5}})
    assert warmer["settings"] != first["settings"]
    assert warmer["revision"] == first["revision"]
    assert shown(ENTRY | {"model": "other"})["revision"] != first["revision"]


@pytest.mark.parametrize("as_entry", [True, False])
def test_it_follows_the_text_of_a_template(shown, tmp_path, as_entry):
    template = tmp_path / "own.jinja"
    (tmp_path / "acme.yaml").write_text("extends: qwen2.5\n" + ("" if as_entry else "template: own.jinja"))
    entry = ENTRY | {"family": "acme"} | ({"template": str(template)} if as_entry else {})
    digests = set()
    for opening in ("a", "b"):
        template.write_text(opening + "{% for m in messages %}{{ m.content }}{% endfor %}")
        digests.add(shown(entry, family_dirs=[str(tmp_path)])["settings"])
    assert len(digests) == 2
