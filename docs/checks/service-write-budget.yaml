# A guard against a loop that was fixed once: no client may rewrite one Service again and again.
checks:
  - name: service-write-budget
    severity: error
    title: a Service is rewritten too often
    help: compare the Service with what is wanted, defaults included, before updating it
    when:
      - requests: { verb: [update, patch], resource: services, subresource: "-*", http-status-code: 2xx }
        per: object
        atLeast: 5
        within: 20m

  # Without audit logs, a client's own log shows the writes that its rate limiter held back.
  - name: service-write-budget-in-logs
    severity: error
    title: a client keeps logging writes to a Service
    help: compare the Service with what is wanted, defaults included, before updating it
    when:
      - logs: { grep: 'request: (PUT|PATCH):\S+/services/[^/\s]+$' }
        per: object
        atLeast: 4
        within: 20m
