# A budget for a test run: probes may fail while a pod starts, but not for long.
checks:
  - name: probe-failure-budget
    title: a pod keeps failing its probes
    help: find out why it is slow, or give it a startup probe
    when:
      - events: { type: Warning, reason: [Unhealthy, ProbeError] }
        per: object
        atLeast: 20
