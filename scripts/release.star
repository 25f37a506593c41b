"""Releases a small made-up program: checks it, packs it for each target, and publishes it once you approve.

    RELEASE_TOKEN=any-text starflow run scripts/release.star --var version=1.4.0

At a terminal it asks. Otherwise it waits: run starflow approve last, and then
starflow resume last. It needs no network, and writes only under out/. The
"registry" is the folder out/registry. To release something real, replace the commands.
"""

token = secret("RELEASE_TOKEN")

def check_version(ctx):
    if not re.fullmatch(r"\d+\.\d+\.\d+", ctx.variables["version"]):
        fail("%r is not a version such as 1.4.0" % ctx.variables["version"], is_retryable = False)

checkout = task(name = "checkout", run = """
    rm -rf out/work
    mkdir -p out/work
    cat > out/work/greet <<'EOF'
#!/bin/sh
echo "Hello, ${1:-world}, from greet {{version}}"
EOF
""")

lint = task(name = "lint", cwd = "out/work", run = ["sh", "-n", "greet"])

test = task(
    name = "test",
    cwd = "out/work",
    run = """[ "$(sh greet you)" = "Hello, you, from greet {{version}}" ]""",
    timeout = "1m",
)

def matrix(ctx):
    return [{"os": os, "arch": arch} for os in ctx.variables["systems"] for arch in ctx.variables["architectures"]]

build = task(name = "build", cwd = "out/work", run = """
    archive=greet-{{version}}-{{target.os}}-{{target.arch}}.tar
    tar -cf "$archive" greet
    echo "$archive"
""")

# A placeholder is data: the changelog's quotes and backticks arrive as they are,
# and the list of archives gives one argument each.
publish = task(
    name = "publish",
    cwd = "out/work",
    env = {"TOKEN": token},
    run = """
        echo "signing in with $TOKEN" >&2
        mkdir -p ../registry
        mkdir ../registry/{{version}}
        cp {{archives}} ../registry/{{version}}
        printf '%s\\n' {{changelog}} > ../registry/{{version}}/NOTES.md
        echo "Published {{archives | length}} archives to out/registry/{{version}} with the token $TOKEN"
    """,
    undo = task(name = "withdraw", run = "rm -rf out/registry/{{version}}"),
)

# If this fails, the release is withdrawn.
announce = task(name = "announce", run = "echo {{version}} > out/registry/LATEST; echo {{publish_output}}")

main = workflow(
    name = "release",
    description = "Checks, packs and publishes a made-up program.",
    variables = {
        "version": param("1.4.0", help = "The version to release."),
        "systems": ["linux", "darwin", "windows"],
        "architectures": ["amd64", "arm64"],
        "changelog": """- `greet` no longer says "Hello, $USER"
- Don't run `touch oops`, or $(touch oops); it's only text""",
    },
    steps = [
        check_version,
        checkout,
        parallel([lint, test], name = "checks", on_failure = "fail_fast"),
        loop(build, name = "matrix", over = matrix, var_name = "target", parallel = True, output_variable = "archives"),
        approval("Publish {{archives | length}} archives as {{version}}?"),
        publish,
        announce,
    ],
    # Two releases would share out/work, so they take turns.
    lock = "release",
    cleanup = task(name = "tidy", run = "rm -rf out/work; echo 'tidied up; the release {{status}}' >&2"),
)
