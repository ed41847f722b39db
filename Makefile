PYTHON ?= python3
VENV ?= .venv

# $(call quoted,text) is one word for the shell, which runs nothing in it.
quoted = "$(subst $$,\$$,$(subst `,\`,$(subst ",\",$(subst \,\\,$(1)))))"
# The shell would not expand a quoted ~.
FOLDER := $(call quoted,$(if $(filter ~/%,$(firstword $(VENV))),$(subst ~/,$(HOME)/,$(VENV)),$(VENV)))
# PYTHON is either a path, which may hold spaces, or a command with arguments, such as `py -3.12`.
INTERPRETER = $(if $(shell command -v $(call quoted,$(PYTHON))),$(call quoted,$(PYTHON)),$(PYTHON))

# ENV=active uses the environment that is already active (conda, say) and installs nothing.
ifeq ($(ENV),active)
RUN := python
needs =
else
RUN := $(FOLDER)/bin/python
needs = install-$(1)
endif

# $(call option,NAME,flag) is --flag="value" when NAME is set on make's command line. Names such as OUT and JOBS
# are common in shells, so the environment is not consulted.
option = $(if $(and $(filter command line,$(origin $(1))),$($(1))),--$(2)=$(call quoted,$($(1))))
WHEAT_DATA = $(if $(filter-out 0 no false,$(OFFLINE)),--offline) $(if $(MAGIC),--magic=$(call quoted,$(MAGIC)))
RUNNER = $(call option,OUT,out) $(call option,JOBS,jobs) $(call option,SCHEDULER,scheduler)
ADDED = $(call option,LOSS,loss) $(call option,METHOD,method)
OVERRIDES = $(call option,GAMMAS,gammas) $(call option,SEEDS,seeds) $(call option,TAU,tau)

# A variable that would have no effect is refused, before anything is installed or written.
TAKES_each = OUT JOBS SCHEDULER LOSS METHOD SEEDS
TAKES_studies = $(TAKES_each) MAGIC STUDY
TAKES_reproduce = $(TAKES_each) MAGIC GAMMAS TAU
TAKES_suite = $(TAKES_each) GRID DATA SETS
TAKES_theory = OUT LOSS
TAKES_bench = CASES WHEAT TECATOR TABLETS CORN CONCRETE
set_in = $(strip $(foreach name,$(2),$(if $(and $(filter $(1),$(origin $(name))),$($(name))),$(name))))
$(foreach goal,$(filter reproduce suite studies theory bench docs,$(MAKECMDGOALS)), \
  $(foreach name,$(call set_in,command,$(filter-out $(TAKES_$(goal)),$(TAKES_reproduce) STUDY $(TAKES_suite) $(TAKES_bench))), \
    $(error make $(goal) does not take $(name). `make help` lists what each target takes)) \
  $(foreach name,$(call set_in,environment,$(filter-out MAGIC,$(TAKES_$(goal)))), \
    $(warning $(name) in the environment is ignored. To use it, write: make $(goal) $(name)=...)))

.PHONY: help reproduce suite studies theory bench docs test lint clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "make %-10s %s\n", $$1, $$2}' Makefile

reproduce: $(call needs,$(if $(SCHEDULER),dask,core)) ## Tables 1 and 2 [OFFLINE=1 MAGIC= OUT= LOSS= METHOD= GAMMAS= SEEDS= TAU= JOBS= SCHEDULER=]
	@$(RUN) -m experiments.reproduce $(WHEAT_DATA) $(RUNNER) $(ADDED) $(OVERRIDES)

suite: $(call needs,suite) $(if $(SCHEDULER),$(call needs,dask)) ## The paper's claim, or your loss, on 21 real data sets [LOSS= GRID= METHOD= DATA= SETS= SEEDS= OUT= JOBS= SCHEDULER=]
	@$(RUN) -m experiments.suite $(RUNNER) $(call option,DATA,data) $(call option,SETS,sets) \
	  $(call option,SEEDS,seeds) $(call option,GRID,grid) $(ADDED)

studies: $(call needs,$(if $(SCHEDULER),dask,core)) ## Comparisons beyond the paper [OFFLINE=1 MAGIC= OUT= STUDY= SEEDS= LOSS= METHOD= JOBS= SCHEDULER=]
	@$(RUN) -m experiments.studies $(WHEAT_DATA) $(RUNNER) $(call option,STUDY,study) $(call option,SEEDS,seeds) $(ADDED)

theory: $(call needs,plot) ## The table and figure of consistency constants [OUT= LOSS=]
	@$(RUN) -m experiments.theory $(call option,OUT,out) $(call option,LOSS,loss)

bench: $(call needs,bench) ## Time the solvers against their peers, into docs/performance.md [CASES= WHEAT= TECATOR= TABLETS= CORN= CONCRETE=]
	@$(RUN) -m experiments.bench $(call option,CASES,cases) $(call option,WHEAT,wheat) \
	  $(call option,TECATOR,tecator) $(call option,TABLETS,tablets) $(call option,CORN,corn) $(call option,CONCRETE,concrete)

docs: $(call needs,docs) ## Build the manual and the API reference, into build/site
	$(RUN) -m mkdocs build --strict

test: $(call needs,dev) ## Run the tests, but for those marked slow
	$(RUN) -m pytest -q -n 2 --dist worksteal -m "not slow"

lint: $(call needs,dev) ## Run ruff on all code and mypy on the source
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy

clean: ## Remove the environment, caches and per-seed records; keep the tables
	rm -rf .venv build dist records *.egg-info .mypy_cache .pytest_cache .ruff_cache
	find . -name __pycache__ -type d -prune -exec rm -rf {} +

# A stamp in the environment marks each extra as installed. The shell compares its age, since make would split a
# target's name at a space. An editable install compiles nothing, and each worker would repeat that.
install-%:
	@stamp=$(FOLDER)/.has-$*; \
	test -f "$$stamp" && test -z "$$(find pyproject.toml constraints.txt -newer "$$stamp")" && exit; \
	set -e; \
	$(INTERPRETER) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cvxreg needs Python 3.11 or later: set PYTHON=")'; \
	test -x $(FOLDER)/bin/pip || $(INTERPRETER) -m venv $(FOLDER); \
	echo "Installing cvxreg ($*) into" $(FOLDER); \
	$(RUN) -m pip install --quiet --constraint constraints.txt --editable ".$(if $(filter-out core,$*),[$*])"; \
	$(RUN) -m compileall -q cvxreg experiments; \
	touch "$$stamp"
