import subprocess


def git(folder, *arguments):
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]
    command = ["git", *settings, *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder):
    """Commit all of `folder`, and return the revision."""
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Change the data")
    return git(folder, "rev-parse", "HEAD")


def check_out(origin, revision, folder):
    """One commit and no branch, as actions/checkout leaves a pull request."""
    git(origin, "init", "-q", folder)
    git(folder, "remote", "add", "origin", origin.as_uri())
    git(folder, "fetch", "-q", "--no-tags", "--depth=1", "origin", revision)
    git(folder, "checkout", "-q", "FETCH_HEAD")
