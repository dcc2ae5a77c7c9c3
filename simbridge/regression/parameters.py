"""The parameters that errors name, as Python fields and as options of `simbridge test`."""

from simbridge.core.errors import Parameter

# Fields of `SuiteOverrides`.
CASE_NAMES = Parameter("case_names", option="--case")
MODELS = Parameter("models", option="--model")
SETTINGS = Parameter("settings", option="--set")

# Fields of `Endpoints`.
CARLA = Parameter("carla", option="--backend carla")
MONITOR_ADDRESS = Parameter("monitor_address", option="--monitor")
KEY_DIRECTORY = Parameter("key_directory", option="--keys")

# Fields of `SuiteOptions`, and the argument of `run_suite`.
WORKER_COUNT = Parameter("worker_count", option="--workers")
SCHEDULER_ADDRESS = Parameter("scheduler_address", option="--scheduler")
BASELINE_DIRECTORY = Parameter("baseline_directory", option="--baseline")
REQUIRE_IDENTICAL = Parameter("require_identical", option="--identical")
RESUME = Parameter("resume=True", option="--resume")
OUTPUT_DIRECTORY = Parameter("output_directory", option="--out")
