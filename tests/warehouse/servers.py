"""Real engines for the tests and the benchmark. None listens beyond this machine."""

import contextlib
import glob
import os
import shutil
import subprocess
import tempfile


def postgres_programs():
    """The folder with initdb and pg_ctl, or None. Debian keeps them off the path."""
    initdb = shutil.which("initdb") or max(
        glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=""
    )
    return os.path.dirname(initdb) or None


@contextlib.contextmanager
def postgres_server():
    """Start a server that has only a socket in a temporary folder, and yield that folder."""
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments):
            command = [
                os.path.join(postgres_programs(), program),
                "-D",
                f"{folder}/data",
                *arguments,
            ]
            subprocess.run(command, check=True, capture_output=True, user=user, cwd=folder)

        if user:
            shutil.chown(folder, user)
        call(
            "initdb",
            "--username=owner",
            "--auth=trust",
            "--no-sync",
            "--encoding=UTF8",
            "--locale=C",
        )
        with open(f"{folder}/data/pg_hba.conf", "w") as rules:
            rules.write("local all owner trust\nlocal all all scram-sha-256\n")
        options = f"-c listen_addresses='' -c fsync=off -k {folder}"
        call("pg_ctl", "--options", options, "--log", f"{folder}/log", "--wait", "start")
        try:
            yield folder
        finally:
            call("pg_ctl", "--mode=immediate", "stop")


@contextlib.contextmanager
def spark_session(settings=()):
    """Start Spark on one core, bound to the loopback address and without its web page."""
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as folder:
        builder = SparkSession.builder.master("local[1]").config(
            map={
                "spark.ui.enabled": "false",
                "spark.ui.showConsoleProgress": "false",
                "spark.driver.host": "127.0.0.1",
                "spark.driver.bindAddress": "127.0.0.1",
                "spark.sql.shuffle.partitions": "1",
                "spark.sql.warehouse.dir": folder,
                "spark.local.dir": folder,
                **dict(settings),
            }
        )
        session = builder.getOrCreate()
        session.sparkContext.setLogLevel("OFF")
        try:
            yield session
        finally:
            session.stop()
