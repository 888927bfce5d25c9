name: pytest-biasgate
description: Fail when an image dataset's labels can be predicted without seeing the subject.
branding:
  icon: eye-off
  color: red

inputs:
  dataset:
    description: Folders or manifests, one a line. Leave empty to use biasgate_datasets from pytest's settings.
    default: ""
  threshold:
    description: Most that accuracy may exceed chance, such as 0.3 or crop=0.2,scramble=0.4.
    default: ""
  engine:
    description: fast or train.
    default: ""
  device:
    description: auto, cpu or gpu. Only gpu installs the CUDA libraries.
    default: ""
  since:
    description: Git revision or file list. Newer files are tested as a batch.
    default: ${{ github.event.pull_request.base.sha }}
  args:
    description: Further arguments for pytest, quoted as in a shell.
    default: ""
  html:
    description: Set to true to upload the HTML report too. It embeds pictures from the dataset.
    default: "false"
  name:
    description: Names the artifact and the cache. Give each job of a matrix its own.
    default: biasgate
  python-version:
    description: The Python that runs the gate.
    default: "3.12"

outputs:
  verdict:
    description: pass, biased, inconclusive or error; the worst of all datasets.
    value: ${{ steps.gate.outputs.verdict || 'error' }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}

    - name: Install the plugin
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        DEVICE: ${{ inputs.device }}
      run: |
        extras=dicom,parquet
        if [ "$DEVICE" = gpu ]; then extras=$extras,gpu; fi
        "$PYTHON" -m venv "$RUNNER_TEMP/biasgate-venv"
        cd "$RUNNER_TEMP" # away from the project's own uv settings
        biasgate-venv/bin/python -m pip install --quiet uv
        biasgate-venv/bin/python -m uv pip install --quiet "${GITHUB_ACTION_PATH}[$extras]" pytest-xdist

    - id: restore
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/biasgate-cache
        key: ${{ inputs.name }}-${{ runner.os }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}-${{ runner.os }}-

    - name: Fetch the base revision
      if: inputs.since != ''
      shell: bash
      env:
        SINCE: ${{ inputs.since }}
      run: |
        if [ ! -f "$SINCE" ] && ! git rev-parse --quiet --verify --end-of-options "$SINCE^{commit}" >/dev/null; then
          git fetch --quiet --depth=1 --end-of-options origin "$SINCE"
        fi

    - id: gate
      name: Run the gate
      shell: bash
      env:
        DATASET: ${{ inputs.dataset }}
        THRESHOLD: ${{ inputs.threshold }}
        ENGINE: ${{ inputs.engine }}
        DEVICE: ${{ inputs.device }}
        SINCE: ${{ inputs.since }}
        HTML: ${{ inputs.html }}
        PYTEST_ADDOPTS: ${{ inputs.args }}
      run: |
        reports=$RUNNER_TEMP/biasgate-reports
        rm -rf "$reports"
        # The project's own tests, conftests and options need packages that are not installed here.
        arguments=(--noconftest '--ignore-glob=*' -o addopts= -o testpaths= -o required_plugins= -o filterwarnings=)
        arguments+=("--biasgate-cache-dir=$RUNNER_TEMP/biasgate-cache" "--junitxml=$reports/junit.xml")
        arguments+=("--biasgate-report=json:$reports/report.json" "--biasgate-report=markdown:$reports/report.md")
        if [ "$HTML" = true ]; then arguments+=("--biasgate-report=html:$reports/report.html"); fi
        while read -r dataset; do arguments+=(${dataset:+"--biasgate-dataset=$dataset"}); done <<<"$DATASET"
        arguments+=(${THRESHOLD:+"--biasgate-threshold=$THRESHOLD"} ${ENGINE:+"--biasgate-engine=$ENGINE"})
        arguments+=(${DEVICE:+"--biasgate-device=$DEVICE"} ${SINCE:+"--biasgate-since=$SINCE"})
        "$RUNNER_TEMP/biasgate-venv/bin/python" -P -m pytest --biasgate "${arguments[@]}"

    - if: always() && steps.gate.outcome != 'skipped'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/biasgate-cache
        key: ${{ steps.restore.outputs.cache-primary-key }}

    - if: always() && steps.gate.outcome != 'skipped'
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.name }}
        path: ${{ runner.temp }}/biasgate-reports
        overwrite: true
