# A known bug, recognised by what an operator logs and by what the cluster reports, in the versions that have it.
checks:
  - name: stale-webhook-certificate
    title: a webhook serves a certificate that the apiserver does not trust
    help: delete the webhook's serving Secret, so that it is issued again
    link: https://issues.example.com/1234
    versions: ">=4.14 <4.16.5"
    when:
      - logs: { namespace: "openshift-*", grep: "failed calling webhook .*unknown authority" }
        atLeast: 3
      - objects: { resource: clusteroperators, condition: Degraded=True }
