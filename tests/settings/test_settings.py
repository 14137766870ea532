import pytest

from quorum.errors import DamagedFile
from quorum.models.limits import Limits
from quorum.settings import Config

BAD_TOML = {
    "misspelt key": ("[budget]\n\ndayly_usd = 5", 4, "did you mean 'daily_usd'?"),
    "misspelt table": ("[memroy]\nrecall = 1", 2, "did you mean 'memory'?"),
    "two spellings": ("[budget]\ndaily_usd = 1\nDaily-USD = 900", 4, "appears twice"),
    "no quotes": ("[org]\nname = Acme", 3, "straight quotes"),
    "no-break space": ("[org]\nname =\xa0'Acme'", 3, "no-break spaces"),
    "code fence": ("```toml", 2, "Delete the ```"),
    "negative": ("[budget]\ndaily_usd = -1", 3, "greater than or equal to 0"),
    "not a number": ("[budget]\ndaily_usd = nan", 3, "finite"),
    "time zone": ('[org]\ntimezone = "Europe/Berln"', 3, "'Europe/Berlin'?"),
    "address": ('[model]\nbase_url = "localhost"', 3, "whole address"),
    "unknown alias": ('[models.cheap]\n[memory]\nmodel = "chep"', 4, "did you mean 'cheap'?"),
    "path as a name": ('[panels."../x"]\nmembers = ["ceo"]', 2, "letters, digits"),
    "conflict": ("<<<<<<< a\n=======\n>>>>>>> b\n", 2, "conflict markers"),
    "deep lists": ("x = " + "[" * 100_000, 2, "20 levels"),
    "deep tables": ("x = " + "{a = " * 40_000, 2, "20 levels"),
    "deep key": ("a." * 100_000 + "a = 1", 2, "20 levels"),
    "deep quoted key": ('"a b".' * 40_000 + "a = 1", 2, "20 levels"),
    "deep inline key": ("x = {" + "a." * 100_000 + "a = 1}", 2, "20 levels"),
    "long number": ("x = " + "9" * 100_000, 2, "not valid TOML"),
    "huge": ("#" * 300_000, None, "the limit is 256 KB"),
}
BAD_YAML = {
    "misspelt key": ("role: x\nreport_to: ceo", 2, "did you mean 'reports_to'?"),
    "nested key": ("role: x\nbudget:\n  dayly_usd: 1", 3, "did you mean 'daily_usd'?"),
    "no role": ("name: x", 1, "'role' is missing"),
    "empty": ("", 1, "'role' is missing"),
    "colon": ("name: x\nrole: Chief: all", 2, "put quotes around"),
    "no-break space": ("role:\xa0x", 1, "no-break spaces"),
    "no-break space, then more": ("name:\xa0x\nrole: x", 1, "no-break spaces"),
    "tab": ("role: x\ntools:\n\tshell: ask", 3, "indent with spaces"),
    "permission": ("role: x\ntools:\n  shell: maybe", 3, "'allow', 'ask' or 'deny'"),
    "a list": ("- role: x", 1, "key: value"),
    "python tag": ("role: !!python/object/apply:os.getcwd []", 1, "valid string"),
    "deep": ("role: " + "{a: " * 50_000, 1, "20 levels"),
    "huge": ("#" * 300_000, None, "the limit is 256 KB"),
}


@pytest.mark.parametrize(("text", "line", "remedy"), BAD_TOML.values(), ids=BAD_TOML)
def test_a_bad_quorum_toml_names_file_line_and_remedy(home, text, line, remedy):
    path = home.write("quorum.toml", f"format = 1\n{text}\n")
    result = home.cli("status")
    assert result.exit_code == 1
    assert (f"{path}:{line}: " if line else f"{path}: ") in result.stderr
    assert remedy in result.stderr


@pytest.mark.parametrize(("text", "remedy"), [("", "`format = 1`"), ("format = 0", "`format = 1`")])
def test_the_format_must_be_known(home, text, remedy):
    home.write("quorum.toml", text)
    with pytest.raises(DamagedFile, match=remedy):
        Config(home.root)


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'''"])
def test_brackets_and_dots_in_text_are_not_nesting(home, quote):
    mission = "a. " * 30 + "[" * 30
    home.configure(f"[org]  # {mission}\nmission = {quote}{mission}{quote}")
    assert Config(home.root).settings.org.mission == mission


@pytest.mark.parametrize(("text", "line", "remedy"), BAD_YAML.values(), ids=BAD_YAML)
def test_a_bad_agent_yaml_stops_only_that_agent(home, text, line, remedy):
    path = home.write("agents/cto/agent.yaml", text)
    config = Config(home.root)
    with pytest.raises(DamagedFile) as error:
        config.agent("cto")
    assert (error.value.path, error.value.line, remedy in error.value.problem) == (path, line, True), error.value
    assert list(config.agents) == ["ceo"]


def test_a_bad_edit_leaves_the_last_good_version_in_force(home):
    config = Config(home.root)
    home.write("quorum.toml", "format = ")
    home.write("agents/cto/agent.yaml", "rol: x")
    config.reload()
    assert (config.settings.org.name, config.agent("cto").role) == ("Acme", "Chief engineer")
    assert set(config.problems) == {"", "cto"}
    home.configure('[org]\nname = "Mended"')
    home.write("agents/cto/agent.yaml", "role: Mended")
    config.reload()
    assert (config.settings.org.name, config.agent("CTO").role, config.problems) == ("Mended", "Mended", {})


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them_read_like_clean_ones(home, codec):
    home.write("quorum.toml", 'format = 1\r\n[Org]\r\nName = "Café"\r\ntimezone = "europe/berlin"\r\n'.encode(codec))
    home.write("agents/new/Agent.yml", "Role: Café\r\nReports-To: CEO\r\nname: No\r\nexpertise: a, b".encode(codec))
    config = Config(home.root)
    assert (config.settings.org.name, config.settings.org.timezone) == ("Café", "Europe/Berlin")
    agent = config.agent("new")
    assert (agent.role, agent.reports_to, agent.name, agent.expertise) == ("Café", "ceo", "No", ("a", "b"))


def test_lists_with_colons_mean_what_they_say(home):
    home.write("agents/cto/agent.yaml", "role: x\ninstructions:\n- Tone: brief\ntools:\n- hire\n- shell: deny")
    agent = Config(home.root).agent("cto")
    assert (agent.instructions, agent.tools) == ("- Tone: brief", {"hire": "allow", "shell": "deny"})


def test_no_agent_can_pass_for_the_operator(home):
    home.write("agents/Operator/agent.yaml", "role: x")
    assert "reserved" in Config(home.root).problems["Operator"].problem


def test_an_alias_inherits_an_address_only_from_its_own_provider(home):
    default = '[model]\nprovider = "openai"\nbase_url = "http://127.0.0.1:9/v1"\n'
    home.configure(f'{default}[models.same]\nname = "a"\n[models.other]\nprovider = "anthropic"')
    choice = Config(home.root).settings.choice
    assert (choice("same").base_url, choice("other").base_url) == ("http://127.0.0.1:9/v1", None)


def test_thresholds_shrink_to_fit_a_small_context(home):
    large, small = (Limits.of(Config(home.root).settings, "openai", context, 8000) for context in (200_000, 4096))
    assert (large.memory, large.keep_recent, large.recall, large.meeting) == (4000, 1500, 1000, 3000)
    assert small.keep_recent < small.memory
    assert small.memory + small.recall + small.session + small.excerpt + small.reply < 4096
