PYTHON ?= python3
BIN := .venv/bin
# On a computer with ROS, source it first: the environment then uses its rclpy, not the wheels.
ifdef ROS_DISTRO
VENV_FLAGS := --system-site-packages
else
ROS := ros,
endif

# These alone must cover every branch of the guards. Tracing would only slow the other tests.
GUARD_TESTS := test/safety test/gates test/deployment/test_safety_limits.py test/deployment/test_joint_roles.py \
	$(wildcard test/control/test_supervisor_loop*.py) test/drivers/test_bridge.py test/drivers/test_run_latch.py

# The pretrained models that tests load from the hub. The tests have no network, so these are fetched first.
TEST_MODELS := facebook/dinov2-small microsoft/resnet-18 timm/resnet18.a1_in1k

.PHONY: demo models test test-long lint docs pictures gazebo lerobot floors aarch64 mutants witness figures vision

demo: .venv/.demo
	$(BIN)/sim2real demo

# The two workers have a core each, so a library's threads would only spin.
test test-long: export OMP_NUM_THREADS = 1
test test-long: export OPENBLAS_NUM_THREADS = 1
test: .venv/.test models
	tools/private_network.sh $(BIN)/pytest -n 2 --cov --cov-report=term-missing:skip-covered $(GUARD_TESTS)
	tools/private_network.sh $(BIN)/pytest -n 2 -m "not long" $(addprefix --ignore=,$(GUARD_TESTS))

test-long: .venv/.test models
	tools/private_network.sh $(BIN)/pytest -n 2 -m long

# With no hub, their tests skip, and in CI they fail.
models: .venv/.test
	-for name in $(TEST_MODELS); do $(BIN)/hf download --quiet $$name --include '*.json' --include 'model.safetensors'; done

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.test
	$(BIN)/mkdocs build

# It needs `apt install graphviz chromium libosmesa6`. `make pictures ONLY="diagrams robot"` draws some.
pictures: .venv/.test
	tools/private_network.sh $(BIN)/python tools/pictures.py $(ONLY)

gazebo:
	tools/install_gazebo.sh

# LeRobot needs a newer Python and its own PyTorch, so it has its own environment.
LEROBOT_PYTHON ?= python3.12
lerobot: .venv/.test .lerobot/.installed
	SIM2REAL_LEROBOT=$(CURDIR)/.lerobot/bin/python $(BIN)/pytest -s test/docs/test_import_lerobot.py

.lerobot/.installed:
	$(LEROBOT_PYTHON) -m venv .lerobot
	.lerobot/bin/pip install --quiet --no-compile 'lerobot[dataset,feetech]==0.7.1' onnx onnxruntime
	touch $@

# The wheel, on Python 3.10 with the lowest versions that setup.py allows.
floors:
	tools/test_floors.sh

aarch64: .venv/.test
	tools/check_aarch64.sh $(BIN)/pip

mutants: .venv/.test
	$(BIN)/python tools/mutants.py

witness: .venv/.test
	export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONPATH=test; failed=0; \
	$(BIN)/python -m support.stopping_legged 0 500 || failed=1; \
	$(BIN)/python -m support.stopping_cases 0 2000 || failed=1; \
	$(BIN)/python -m support.collision_cases 0 200 || failed=1; \
	$(BIN)/python -m support.collision_cases 0 24 servo gentle-servo || failed=1; \
	exit $$failed

# `make figures ROWS="go2 tx40" DATA=folder` chooses rows, and says where the real logs are.
figures: .venv/.test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.twin $(ROWS) $(if $(DATA),--data "$(DATA)")

# `make vision IMAGES=folder` says where the photographs and their scene are.
vision: .venv/.test
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.vision $(if $(IMAGES),--images "$(IMAGES)")

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV_FLAGS) .venv

.venv/.demo: setup.py | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$(ROS)sim]'
	touch $@

# Few of these packages' 14,000 files are ever imported, so compiling them all would waste time.
# Unless pip has a CPU build of PyTorch at hand, set PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu,
# or it fetches gigabytes of CUDA.
.venv/.test: setup.py | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile torch==2.13.0 --editable '.[$(ROS)analysis,docs,keys,test]'
	touch $@ .venv/.demo
