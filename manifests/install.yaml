# Generated from the chart's defaults by `make generate`.
apiVersion: v1
kind: Namespace
metadata:
  name: drainwell-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: drainwell
  namespace: "drainwell-system"
  labels:
    app.kubernetes.io/instance: drainwell
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/version: 0.1.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: drainwell
      app.kubernetes.io/instance: "drainwell"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: drainwell
  namespace: "drainwell-system"
  labels:
    app.kubernetes.io/instance: drainwell
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/version: 0.1.0
automountServiceAccountToken: false
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/instance: drainwell
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/version: 0.1.0
  name: clustershutdownpolicies.drainwell.dev
spec:
  group: drainwell.dev
  names:
    categories:
    - drainwell
    kind: ClusterShutdownPolicy
    plural: clustershutdownpolicies
    shortNames:
    - csdp
    singular: clustershutdownpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.selectedPods
      name: Selected
      type: integer
    - jsonPath: .status.compliantPods
      name: Compliant
      type: integer
    - jsonPath: .status.restartNeededPods
      name: Restart-Needed
      type: integer
    - jsonPath: .status.kills
      name: Kills
      type: integer
    - jsonPath: .status.lastKill.cause
      name: Last-Kill
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Makes pods across namespaces stop without losing work. It applies
          to pods as they are created.
        properties:
          spec:
            description: 'How the selected pods should stop. Every field is optional,
              and an empty spec is a good policy. Settings merge field by field: defaults,
              then cluster policies, then namespace policies, then pod annotations.'
            properties:
              allowOverrides:
                description: 'When false, namespace policies and pod annotations can
                  only tighten this policy: raise a pause, timeout or slack, make
                  an action stricter, or turn injection on. Default: true.'
                nullable: true
                type: boolean
              appTimeoutSeconds:
                description: 'The time that the app needs after its stop signal. A
                  longer timeout in the container''s own settings wins. Default: read
                  from those settings, else the runtime''s default, else unknown.'
                format: int64
                maximum: 2592000
                minimum: 0
                nullable: true
                type: integer
              extraOwnerKinds:
                description: Kinds of custom controller whose pods may be changed,
                  such as CloneSet. Pods of other custom controllers are left alone,
                  because some operators recycle a pod that differs from what they
                  created.
                items:
                  maxLength: 63
                  pattern: ^[A-Za-z][A-Za-z0-9-]*$
                  type: string
                maxItems: 64
                nullable: true
                type: array
              inject:
                description: What is written into new pods. What is not injected is
                  still checked.
                nullable: true
                properties:
                  execForm:
                    description: 'Put exec before the app in a shell command, where
                      that provably keeps the script''s meaning. Default: false.'
                    nullable: true
                    type: boolean
                  gracePeriod:
                    description: 'Raise terminationGracePeriodSeconds until the pause,
                      the app''s timeout and the slack fit. When false, a pause is
                      added only where it takes no time from the app. Default: true.'
                    nullable: true
                    type: boolean
                  preStop:
                    description: 'Add a native preStop sleep, lengthen one that is
                      too short, and make an exec sleep native. Default: true.'
                    nullable: true
                    type: boolean
                  probes:
                    description: 'Add missing probes, and separate a liveness probe
                      from an identical readiness probe. Default: false.'
                    nullable: true
                    type: boolean
                type: object
              maxGracePeriodSeconds:
                description: 'The longest grace period allowed, for spot nodes and
                  drain deadlines. Injection stops at it and shortens the pause instead.
                  Default: no limit.'
                format: int64
                maximum: 2592000
                minimum: 1
                nullable: true
                type: integer
              namespaceSelector:
                description: 'Selects namespaces by their labels. Default: all but
                  kube-system, which is never changed.'
                nullable: true
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that
                        contains values, a key, and an operator that relates the key
                        and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          minLength: 1
                          type: string
                        operator:
                          description: operator represents a key's relationship to
                            a set of values. Valid operators are In, NotIn, Exists
                            and DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: values is an array of string values. If the
                            operator is In or NotIn, the values array must be non-empty.
                            If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: values must be given for In and NotIn, and only for
                          them
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single
                      {key,value} in the matchLabels map is equivalent to an element
                      of matchExpressions, whose key field is "key", the operator
                      is "In", and the values array contains only "value". The requirements
                      are ANDed.
                    type: object
                type: object
              onViolation:
                description: 'What happens to a workload with errors that injection
                  leaves. Warn: it is admitted with warnings. Deny: it is refused,
                  unless a controller owns it or the errors were there before. Default:
                  Warn.'
                enum:
                - Warn
                - Deny
                - null
                nullable: true
                type: string
              preStopFor:
                description: 'Which pods need the pause. ServingPods: those that a
                  Service selects or that declare a port. AllPods: workers and Jobs
                  too. Default: ServingPods.'
                enum:
                - ServingPods
                - AllPods
                - null
                nullable: true
                type: string
              preStopSeconds:
                description: 'The pause before the stop signal, during which traffic
                  moves to other pods. 0 turns off the pause and the rules that ask
                  for one. Default: 5; 30 for an IP target of an AWS load balancer,
                  60 in a GKE NEG and 90 behind Azure AGIC.'
                format: int64
                maximum: 3600
                minimum: 0
                nullable: true
                type: integer
              priority:
                description: 'Among policies of one kind that set the same field,
                  the higher priority wins, then the earlier name. Default: 0.'
                format: int32
                nullable: true
                type: integer
              probes:
                description: Probe templates, used when inject.probes is true.
                nullable: true
                properties:
                  liveness:
                    description: 'Given to a pod with no liveness probe, or one identical
                      to its readiness probe. Default: none is added.'
                    nullable: true
                    properties:
                      exec:
                        description: Exec specifies a command to execute in the container.
                        properties:
                          command:
                            description: Command is the command line to execute inside
                              the container, the working directory for the command
                              is root ('/') in the container's filesystem. The command
                              is simply exec'd, it is not run inside a shell, so traditional
                              shell instructions ('|', etc) won't work. To use a shell,
                              you need to explicitly call out to that shell. Exit
                              status of 0 is treated as live/healthy and non-zero
                              is unhealthy.
                            items:
                              type: string
                            minItems: 1
                            type: array
                        required:
                        - command
                        type: object
                      failureThreshold:
                        description: Minimum consecutive failures for the probe to
                          be considered failed after having succeeded. Defaults to
                          3. Minimum value is 1.
                        format: int32
                        minimum: 0
                        type: integer
                      grpc:
                        description: GRPC specifies a GRPC HealthCheckRequest.
                        properties:
                          port:
                            description: Port number of the gRPC service. Number must
                              be in the range 1 to 65535.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          service:
                            description: Service is the name of the service to place
                              in the gRPC HealthCheckRequest (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).
                              If this is not specified, the default behavior is defined
                              by gRPC.
                            type: string
                        required:
                        - port
                        type: object
                      httpGet:
                        description: HTTPGet specifies an HTTP GET request to perform.
                        properties:
                          host:
                            description: Host name to connect to, defaults to the
                              pod IP. You probably want to set "Host" in httpHeaders
                              instead.
                            type: string
                          httpHeaders:
                            description: Custom headers to set in the request. HTTP
                              allows repeated headers.
                            items:
                              description: HTTPHeader describes a custom header to
                                be used in HTTP probes
                              properties:
                                name:
                                  description: The header field name. This will be
                                    canonicalized upon output, so case-variant names
                                    will be understood as the same header.
                                  pattern: ^[-A-Za-z0-9]+$
                                  type: string
                                value:
                                  description: The header field value
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            type: array
                          path:
                            description: Path to access on the HTTP server.
                            type: string
                          port:
                            description: Name or number of the port to access on the
                              container. Number must be in the range 1 to 65535. Name
                              must be an IANA_SVC_NAME.
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a port number from 1 to 65535, or the
                                name of a container port
                              rule: 'type(self) == int ? self >= 1 && self <= 65535
                                : size(self) <= 15 && self.matches(''^[a-z0-9]+(-[a-z0-9]+)*$'')
                                && self.matches(''[a-z]'')'
                          scheme:
                            description: Scheme to use for connecting to the host.
                              Defaults to HTTP.
                            enum:
                            - HTTP
                            - HTTPS
                            type: string
                        required:
                        - port
                        type: object
                      initialDelaySeconds:
                        description: 'Number of seconds after the container has started
                          before liveness probes are initiated. More info: https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes'
                        format: int32
                        minimum: 0
                        type: integer
                      periodSeconds:
                        description: How often (in seconds) to perform the probe.
                          Default to 10 seconds. Minimum value is 1.
                        format: int32
                        minimum: 0
                        type: integer
                      successThreshold:
                        description: Minimum consecutive successes for the probe to
                          be considered successful after having failed. Defaults to
                          1. Must be 1 for liveness and startup. Minimum value is
                          1.
                        format: int32
                        maximum: 1
                        minimum: 0
                        type: integer
                      tcpSocket:
                        description: TCPSocket specifies a connection to a TCP port.
                        properties:
                          host:
                            description: 'Optional: Host name to connect to, defaults
                              to the pod IP.'
                            type: string
                          port:
                            description: Number or name of the port to access on the
                              container. Number must be in the range 1 to 65535. Name
                              must be an IANA_SVC_NAME.
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a port number from 1 to 65535, or the
                                name of a container port
                              rule: 'type(self) == int ? self >= 1 && self <= 65535
                                : size(self) <= 15 && self.matches(''^[a-z0-9]+(-[a-z0-9]+)*$'')
                                && self.matches(''[a-z]'')'
                        required:
                        - port
                        type: object
                      terminationGracePeriodSeconds:
                        description: Optional duration in seconds the pod needs to
                          terminate gracefully upon probe failure. The grace period
                          is the duration in seconds after the processes running in
                          the pod are sent a termination signal and the time when
                          the processes are forcibly halted with a kill signal. Set
                          this value longer than the expected cleanup time for your
                          process. If this value is nil, the pod's terminationGracePeriodSeconds
                          will be used. Otherwise, this value overrides the value
                          provided by the pod spec. Value must be non-negative integer.
                          The value zero indicates stop immediately via the kill signal
                          (no opportunity to shut down). This is a beta field and
                          requires enabling ProbeTerminationGracePeriod feature gate.
                          Minimum value is 1. spec.terminationGracePeriodSeconds is
                          used if unset.
                        format: int64
                        minimum: 1
                        type: integer
                      timeoutSeconds:
                        description: 'Number of seconds after which the probe times
                          out. Defaults to 1 second. Minimum value is 1. More info:
                          https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes'
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: a probe needs exactly one of exec, httpGet, tcpSocket
                        and grpc
                      rule: '[has(self.exec), has(self.httpGet), has(self.tcpSocket),
                        has(self.grpc)].exists_one(given, given)'
                  readiness:
                    description: 'Given to a pod with no readiness probe, or one identical
                      to its liveness probe. Default: a TCP probe on the port that
                      a Service routes to.'
                    nullable: true
                    properties:
                      exec:
                        description: Exec specifies a command to execute in the container.
                        properties:
                          command:
                            description: Command is the command line to execute inside
                              the container, the working directory for the command
                              is root ('/') in the container's filesystem. The command
                              is simply exec'd, it is not run inside a shell, so traditional
                              shell instructions ('|', etc) won't work. To use a shell,
                              you need to explicitly call out to that shell. Exit
                              status of 0 is treated as live/healthy and non-zero
                              is unhealthy.
                            items:
                              type: string
                            minItems: 1
                            type: array
                        required:
                        - command
                        type: object
                      failureThreshold:
                        description: Minimum consecutive failures for the probe to
                          be considered failed after having succeeded. Defaults to
                          3. Minimum value is 1.
                        format: int32
                        minimum: 0
                        type: integer
                      grpc:
                        description: GRPC specifies a GRPC HealthCheckRequest.
                        properties:
                          port:
                            description: Port number of the gRPC service. Number must
                              be in the range 1 to 65535.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          service:
                            description: Service is the name of the service to place
                              in the gRPC HealthCheckRequest (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).
                              If this is not specified, the default behavior is defined
                              by gRPC.
                            type: string
                        required:
                        - port
                        type: object
                      httpGet:
                        description: HTTPGet specifies an HTTP GET request to perform.
                        properties:
                          host:
                            description: Host name to connect to, defaults to the
                              pod IP. You probably want to set "Host" in httpHeaders
                              instead.
                            type: string
                          httpHeaders:
                            description: Custom headers to set in the request. HTTP
                              allows repeated headers.
                            items:
                              description: HTTPHeader describes a custom header to
                                be used in HTTP probes
                              properties:
                                name:
                                  description: The header field name. This will be
                                    canonicalized upon output, so case-variant names
                                    will be understood as the same header.
                                  pattern: ^[-A-Za-z0-9]+$
                                  type: string
                                value:
                                  description: The header field value
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            type: array
                          path:
                            description: Path to access on the HTTP server.
                            type: string
                          port:
                            description: Name or number of the port to access on the
                              container. Number must be in the range 1 to 65535. Name
                              must be an IANA_SVC_NAME.
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a port number from 1 to 65535, or the
                                name of a container port
                              rule: 'type(self) == int ? self >= 1 && self <= 65535
                                : size(self) <= 15 && self.matches(''^[a-z0-9]+(-[a-z0-9]+)*$'')
                                && self.matches(''[a-z]'')'
                          scheme:
                            description: Scheme to use for connecting to the host.
                              Defaults to HTTP.
                            enum:
                            - HTTP
                            - HTTPS
                            type: string
                        required:
                        - port
                        type: object
                      initialDelaySeconds:
                        description: 'Number of seconds after the container has started
                          before liveness probes are initiated. More info: https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes'
                        format: int32
                        minimum: 0
                        type: integer
                      periodSeconds:
                        description: How often (in seconds) to perform the probe.
                          Default to 10 seconds. Minimum value is 1.
                        format: int32
                        minimum: 0
                        type: integer
                      successThreshold:
                        description: Minimum consecutive successes for the probe to
                          be considered successful after having failed. Defaults to
                          1. Must be 1 for liveness and startup. Minimum value is
                          1.
                        format: int32
                        minimum: 0
                        type: integer
                      tcpSocket:
                        description: TCPSocket specifies a connection to a TCP port.
                        properties:
                          host:
                            description: 'Optional: Host name to connect to, defaults
                              to the pod IP.'
                            type: string
                          port:
                            description: Number or name of the port to access on the
                              container. Number must be in the range 1 to 65535. Name
                              must be an IANA_SVC_NAME.
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a port number from 1 to 65535, or the
                                name of a container port
                              rule: 'type(self) == int ? self >= 1 && self <= 65535
                                : size(self) <= 15 && self.matches(''^[a-z0-9]+(-[a-z0-9]+)*$'')
                                && self.matches(''[a-z]'')'
                        required:
                        - port
                        type: object
                      terminationGracePeriodSeconds:
                        description: Optional duration in seconds the pod needs to
                          terminate gracefully upon probe failure. The grace period
                          is the duration in seconds after the processes running in
                          the pod are sent a termination signal and the time when
                          the processes are forcibly halted with a kill signal. Set
                          this value longer than the expected cleanup time for your
                          process. If this value is nil, the pod's terminationGracePeriodSeconds
                          will be used. Otherwise, this value overrides the value
                          provided by the pod spec. Value must be non-negative integer.
                          The value zero indicates stop immediately via the kill signal
                          (no opportunity to shut down). This is a beta field and
                          requires enabling ProbeTerminationGracePeriod feature gate.
                          Minimum value is 1. spec.terminationGracePeriodSeconds is
                          used if unset.
                        format: int64
                        minimum: 1
                        type: integer
                      timeoutSeconds:
                        description: 'Number of seconds after which the probe times
                          out. Defaults to 1 second. Minimum value is 1. More info:
                          https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes'
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: a probe needs exactly one of exec, httpGet, tcpSocket
                        and grpc
                      rule: '[has(self.exec), has(self.httpGet), has(self.tcpSocket),
                        has(self.grpc)].exists_one(given, given)'
                    - message: a readiness probe cannot have terminationGracePeriodSeconds
                      rule: '!has(self.terminationGracePeriodSeconds)'
                type: object
              rules:
                additionalProperties:
                  enum:
                  - Ignore
                  - Warn
                  - Deny
                  type: string
                description: 'An action for each rule ID. Ignore drops the finding
                  and its fix, Warn makes it a warning, and Deny makes it an error
                  that is refused whatever onViolation says. Rule IDs: prestop-broken,
                  prestop-too-short, prestop-missing, prestop-needs-binary, grace-too-short,
                  grace-over-limit, grace-misplaced, readiness-missing, probes-identical,
                  shell-loses-signal, launcher-loses-signal, drain-disabled, sidecar-exits-first,
                  service-never-drains, rollout-downtime, annotation-malformed.'
                maxProperties: 64
                nullable: true
                type: object
                x-kubernetes-validations:
                - message: 'each key must be a rule ID: prestop-broken, prestop-too-short,
                    prestop-missing, prestop-needs-binary, grace-too-short, grace-over-limit,
                    grace-misplaced, readiness-missing, probes-identical, shell-loses-signal,
                    launcher-loses-signal, drain-disabled, sidecar-exits-first, service-never-drains,
                    rollout-downtime, annotation-malformed'
                  rule: self.all(id, id in ["prestop-broken","prestop-too-short","prestop-missing","prestop-needs-binary","grace-too-short","grace-over-limit","grace-misplaced","readiness-missing","probes-identical","shell-loses-signal","launcher-loses-signal","drain-disabled","sidecar-exits-first","service-never-drains","rollout-downtime","annotation-malformed"])
              selector:
                description: 'Selects pods by their labels. Default: all pods.'
                nullable: true
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that
                        contains values, a key, and an operator that relates the key
                        and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          minLength: 1
                          type: string
                        operator:
                          description: operator represents a key's relationship to
                            a set of values. Valid operators are In, NotIn, Exists
                            and DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: values is an array of string values. If the
                            operator is In or NotIn, the values array must be non-empty.
                            If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: values must be given for In and NotIn, and only for
                          them
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single
                      {key,value} in the matchLabels map is equivalent to an element
                      of matchExpressions, whose key field is "key", the operator
                      is "In", and the values array contains only "value". The requirements
                      are ANDed.
                    type: object
                type: object
              slackSeconds:
                description: 'The margin between the end of the app''s timeout and
                  SIGKILL. Default: 5.'
                format: int64
                maximum: 3600
                minimum: 0
                nullable: true
                type: integer
            type: object
            x-kubernetes-validations:
            - message: maxGracePeriodSeconds must be at least preStopSeconds + appTimeoutSeconds
                + slackSeconds
              rule: '!has(self.maxGracePeriodSeconds) || (has(self.preStopSeconds)
                ? self.preStopSeconds : 0) + (has(self.appTimeoutSeconds) ? self.appTimeoutSeconds
                : 0) + (has(self.slackSeconds) ? self.slackSeconds : 0) <= self.maxGracePeriodSeconds'
          status:
            description: What the controller has seen of the pods that this policy
              selects.
            nullable: true
            properties:
              compliantPods:
                description: Selected pods that need no change and have no errors.
                format: int64
                minimum: 0
                nullable: true
                type: integer
              conditions:
                description: 'Ready: the policy is understood and in force. Compliant:
                  every selected pod meets it.'
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed. If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                nullable: true
                type: array
              kills:
                description: SIGKILLs seen in selected pods.
                format: int64
                minimum: 0
                nullable: true
                type: integer
              lastKill:
                description: The latest of those kills.
                nullable: true
                properties:
                  cause:
                    description: Why it was killed, as in its SIGKILLed event.
                    type: string
                  container:
                    description: The container that was killed.
                    type: string
                  pod:
                    description: The pod, as NAMESPACE/NAME.
                    type: string
                  time:
                    description: When it was killed.
                    format: date-time
                    type: string
                required:
                - cause
                - container
                - pod
                - time
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              restartNeededPods:
                description: Selected pods that lack what the policy would inject.
                  They gain it when they are replaced.
                format: int64
                minimum: 0
                nullable: true
                type: integer
              selectedPods:
                description: Running pods that the policy selects.
                format: int64
                minimum: 0
                nullable: true
                type: integer
              violatingPods:
                description: Selected pods with errors that injection cannot fix.
                  A pod may also need a restart.
                format: int64
                minimum: 0
                nullable: true
                type: integer
              worstWorkloads:
                description: The workloads with the most pods that are not compliant,
                  at most ten.
                items:
                  description: The top-level owner of some pods, or an ownerless pod.
                  properties:
                    kind:
                      description: Such as Deployment.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                    restartNeededPods:
                      description: Its pods that lack what the policy would inject.
                      format: int64
                      minimum: 0
                      type: integer
                    violatingPods:
                      description: Its pods with errors that injection cannot fix.
                      format: int64
                      minimum: 0
                      type: integer
                  required:
                  - kind
                  - name
                  - namespace
                  - restartNeededPods
                  - violatingPods
                  type: object
                nullable: true
                type: array
            type: object
        title: ClusterShutdownPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/instance: drainwell
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/version: 0.1.0
  name: shutdownpolicies.drainwell.dev
spec:
  group: drainwell.dev
  names:
    categories:
    - drainwell
    kind: ShutdownPolicy
    plural: shutdownpolicies
    shortNames:
    - sdp
    singular: shutdownpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.selectedPods
      name: Selected
      type: integer
    - jsonPath: .status.compliantPods
      name: Compliant
      type: integer
    - jsonPath: .status.restartNeededPods
      name: Restart-Needed
      type: integer
    - jsonPath: .status.kills
      name: Kills
      type: integer
    - jsonPath: .status.lastKill.cause
      name: Last-Kill
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Makes the pods of one namespace stop without losing work. It
          applies to pods as they are created.
        properties:
          spec:
            description: 'How the selected pods should stop. Every field is optional,
              and an empty spec is a good policy. Settings merge field by field: defaults,
              then cluster policies, then namespace policies, then pod annotations.'
            properties:
              appTimeoutSeconds:
                description: 'The time that the app needs after its stop signal. A
                  longer timeout in the container''s own settings wins. Default: read
                  from those settings, else the runtime''s default, else unknown.'
                format: int64
                maximum: 2592000
                minimum: 0
                nullable: true
                type: integer
              extraOwnerKinds:
                description: Kinds of custom controller whose pods may be changed,
                  such as CloneSet. Pods of other custom controllers are left alone,
                  because some operators recycle a pod that differs from what they
                  created.
                items:
                  maxLength: 63
                  pattern: ^[A-Za-z][A-Za-z0-9-]*$
                  type: string
                maxItems: 64
                nullable: true
                type: array
              inject:
                description: What is written into new pods. What is not injected is
                  still checked.
                nullable: true
                properties:
                  execForm:
                    description: 'Put exec before the app in a shell command, where
                      that provably keeps the script''s meaning. Default: false.'
                    nullable: true
                    type: boolean
                  gracePeriod:
                    description: 'Raise terminationGracePeriodSeconds until the pause,
                      the app''s timeout and the slack fit. When false, a pause is
                      added only where it takes no time from the app. Default: true.'
                    nullable: true
                    type: boolean
                  preStop:
                    description: 'Add a native preStop sleep, lengthen one that is
                      too short, and make an exec sleep native. Default: true.'
                    nullable: true
                    type: boolean
                  probes:
                    description: 'Add missing probes, and separate a liveness probe
                      from an identical readiness probe. Default: false.'
                    nullable: true
                    type: boolean
                type: object
              maxGracePeriodSeconds:
                description: 'The longest grace period allowed, for spot nodes and
                  drain deadlines. Injection stops at it and shortens the pause instead.
                  Default: no limit.'
                format: int64
                maximum: 2592000
                minimum: 1
                nullable: true
                type: integer
              onViolation:
                description: 'What happens to a workload with errors that injection
                  leaves. Warn: it is admitted with warnings. Deny: it is refused,
                  unless a controller owns it or the errors were there before. Default:
                  Warn.'
                enum:
                - Warn
                - Deny
                - null
                nullable: true
                type: string
              preStopFor:
                description: 'Which pods need the pause. ServingPods: those that a
                  Service selects or that declare a port. AllPods: workers and Jobs
                  too. Default: ServingPods.'
                enum:
                - ServingPods
                - AllPods
                - null
                nullable: true
                type: string
              preStopSeconds:
                description: 'The pause before the stop signal, during which traffic
                  moves to other pods. 0 turns off the pause and the rules that ask
                  for one. Default: 5; 30 for an IP target of an AWS load balancer,
                  60 in a GKE NEG and 90 behind Azure AGIC.'
                format: int64
                maximum: 3600
                minimum: 0
                nullable: true
                type: integer
              priority:
                description: 'Among policies of one kind that set the same field,
                  the higher priority wins, then the earlier name. Default: 0.'
                format: int32
                nullable: true
                type: integer
              probes:
                description: Probe templates, used when inject.probes is true.
                nullable: true
                properties:
                  liveness:
                    description: 'Given to a pod with no liveness probe, or one identical
                      to its readiness probe. Default: none is added.'
                    nullable: true
                    properties:
                      exec:
                        description: Exec specifies a command to execute in the container.
                        properties:
                          command:
                            description: Command is the command line to execute inside
                              the container, the working directory for the command
                              is root ('/') in the container's filesystem. The command
                              is simply exec'd, it is not run inside a shell, so traditional
                              shell instructions ('|', etc) won't work. To use a shell,
                              you need to explicitly call out to that shell. Exit
                              status of 0 is treated as live/healthy and non-zero
                              is unhealthy.
                            items:
                              type: string
                            minItems: 1
                            type: array
                        required:
                        - command
                        type: object
                      failureThreshold:
                        description: Minimum consecutive failures for the probe to
                          be considered failed after having succeeded. Defaults to
                          3. Minimum value is 1.
                        format: int32
                        minimum: 0
                        type: integer
                      grpc:
                        description: GRPC specifies a GRPC HealthCheckRequest.
                        properties:
                          port:
                            description: Port number of the gRPC service. Number must
                              be in the range 1 to 65535.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          service:
                            description: Service is the name of the service to place
                              in the gRPC HealthCheckRequest (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).
                              If this is not specified, the default behavior is defined
                              by gRPC.
                            type: string
                        required:
                        - port
                        type: object
                      httpGet:
                        description: HTTPGet specifies an HTTP GET request to perform.
                        properties:
                          host:
                            description: Host name to connect to, defaults to the
                              pod IP. You probably want to set "Host" in httpHeaders
                              instead.
                            type: string
                          httpHeaders:
                            description: Custom headers to set in the request. HTTP
                              allows repeated headers.
                            items:
                              description: HTTPHeader describes a custom header to
                                be used in HTTP probes
                              properties:
                                name:
                                  description: The header field name. This will be
                                    canonicalized upon output, so case-variant names
                                    will be understood as the same header.
                                  pattern: ^[-A-Za-z0-9]+$
                                  type: string
                                value:
                                  description: The header field value
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            type: array
                          path:
                            description: Path to access on the HTTP server.
                            type: string
                          port:
                            description: Name or number of the port to access on the
                              container. Number must be in the range 1 to 65535. Name
                              must be an IANA_SVC_NAME.
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a port number from 1 to 65535, or the
                                name of a container port
                              rule: 'type(self) == int ? self >= 1 && self <= 65535
                                : size(self) <= 15 && self.matches(''^[a-z0-9]+(-[a-z0-9]+)*$'')
                                && self.matches(''[a-z]'')'
                          scheme:
                            description: Scheme to use for connecting to the host.
                              Defaults to HTTP.
                            enum:
                            - HTTP
                            - HTTPS
                            type: string
                        required:
                        - port
                        type: object
                      initialDelaySeconds:
                        description: 'Number of seconds after the container has started
                          before liveness probes are initiated. More info: https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes'
                        format: int32
                        minimum: 0
                        type: integer
                      periodSeconds:
                        description: How often (in seconds) to perform the probe.
                          Default to 10 seconds. Minimum value is 1.
                        format: int32
                        minimum: 0
                        type: integer
                      successThreshold:
                        description: Minimum consecutive successes for the probe to
                          be considered successful after having failed. Defaults to
                          1. Must be 1 for liveness and startup. Minimum value is
                          1.
                        format: int32
                        maximum: 1
                        minimum: 0
                        type: integer
                      tcpSocket:
                        description: TCPSocket specifies a connection to a TCP port.
                        properties:
                          host:
                            description: 'Optional: Host name to connect to, defaults
                              to the pod IP.'
                            type: string
                          port:
                            description: Number or name of the port to access on the
                              container. Number must be in the range 1 to 65535. Name
                              must be an IANA_SVC_NAME.
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a port number from 1 to 65535, or the
                                name of a container port
                              rule: 'type(self) == int ? self >= 1 && self <= 65535
                                : size(self) <= 15 && self.matches(''^[a-z0-9]+(-[a-z0-9]+)*$'')
                                && self.matches(''[a-z]'')'
                        required:
                        - port
                        type: object
                      terminationGracePeriodSeconds:
                        description: Optional duration in seconds the pod needs to
                          terminate gracefully upon probe failure. The grace period
                          is the duration in seconds after the processes running in
                          the pod are sent a termination signal and the time when
                          the processes are forcibly halted with a kill signal. Set
                          this value longer than the expected cleanup time for your
                          process. If this value is nil, the pod's terminationGracePeriodSeconds
                          will be used. Otherwise, this value overrides the value
                          provided by the pod spec. Value must be non-negative integer.
                          The value zero indicates stop immediately via the kill signal
                          (no opportunity to shut down). This is a beta field and
                          requires enabling ProbeTerminationGracePeriod feature gate.
                          Minimum value is 1. spec.terminationGracePeriodSeconds is
                          used if unset.
                        format: int64
                        minimum: 1
                        type: integer
                      timeoutSeconds:
                        description: 'Number of seconds after which the probe times
                          out. Defaults to 1 second. Minimum value is 1. More info:
                          https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes'
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: a probe needs exactly one of exec, httpGet, tcpSocket
                        and grpc
                      rule: '[has(self.exec), has(self.httpGet), has(self.tcpSocket),
                        has(self.grpc)].exists_one(given, given)'
                  readiness:
                    description: 'Given to a pod with no readiness probe, or one identical
                      to its liveness probe. Default: a TCP probe on the port that
                      a Service routes to.'
                    nullable: true
                    properties:
                      exec:
                        description: Exec specifies a command to execute in the container.
                        properties:
                          command:
                            description: Command is the command line to execute inside
                              the container, the working directory for the command
                              is root ('/') in the container's filesystem. The command
                              is simply exec'd, it is not run inside a shell, so traditional
                              shell instructions ('|', etc) won't work. To use a shell,
                              you need to explicitly call out to that shell. Exit
                              status of 0 is treated as live/healthy and non-zero
                              is unhealthy.
                            items:
                              type: string
                            minItems: 1
                            type: array
                        required:
                        - command
                        type: object
                      failureThreshold:
                        description: Minimum consecutive failures for the probe to
                          be considered failed after having succeeded. Defaults to
                          3. Minimum value is 1.
                        format: int32
                        minimum: 0
                        type: integer
                      grpc:
                        description: GRPC specifies a GRPC HealthCheckRequest.
                        properties:
                          port:
                            description: Port number of the gRPC service. Number must
                              be in the range 1 to 65535.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          service:
                            description: Service is the name of the service to place
                              in the gRPC HealthCheckRequest (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).
                              If this is not specified, the default behavior is defined
                              by gRPC.
                            type: string
                        required:
                        - port
                        type: object
                      httpGet:
                        description: HTTPGet specifies an HTTP GET request to perform.
                        properties:
                          host:
                            description: Host name to connect to, defaults to the
                              pod IP. You probably want to set "Host" in httpHeaders
                              instead.
                            type: string
                          httpHeaders:
                            description: Custom headers to set in the request. HTTP
                              allows repeated headers.
                            items:
                              description: HTTPHeader describes a custom header to
                                be used in HTTP probes
                              properties:
                                name:
                                  description: The header field name. This will be
                                    canonicalized upon output, so case-variant names
                                    will be understood as the same header.
                                  pattern: ^[-A-Za-z0-9]+$
                                  type: string
                                value:
                                  description: The header field value
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            type: array
                          path:
                            description: Path to access on the HTTP server.
                            type: string
                          port:
                            description: Name or number of the port to access on the
                              container. Number must be in the range 1 to 65535. Name
                              must be an IANA_SVC_NAME.
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a port number from 1 to 65535, or the
                                name of a container port
                              rule: 'type(self) == int ? self >= 1 && self <= 65535
                                : size(self) <= 15 && self.matches(''^[a-z0-9]+(-[a-z0-9]+)*$'')
                                && self.matches(''[a-z]'')'
                          scheme:
                            description: Scheme to use for connecting to the host.
                              Defaults to HTTP.
                            enum:
                            - HTTP
                            - HTTPS
                            type: string
                        required:
                        - port
                        type: object
                      initialDelaySeconds:
                        description: 'Number of seconds after the container has started
                          before liveness probes are initiated. More info: https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes'
                        format: int32
                        minimum: 0
                        type: integer
                      periodSeconds:
                        description: How often (in seconds) to perform the probe.
                          Default to 10 seconds. Minimum value is 1.
                        format: int32
                        minimum: 0
                        type: integer
                      successThreshold:
                        description: Minimum consecutive successes for the probe to
                          be considered successful after having failed. Defaults to
                          1. Must be 1 for liveness and startup. Minimum value is
                          1.
                        format: int32
                        minimum: 0
                        type: integer
                      tcpSocket:
                        description: TCPSocket specifies a connection to a TCP port.
                        properties:
                          host:
                            description: 'Optional: Host name to connect to, defaults
                              to the pod IP.'
                            type: string
                          port:
                            description: Number or name of the port to access on the
                              container. Number must be in the range 1 to 65535. Name
                              must be an IANA_SVC_NAME.
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a port number from 1 to 65535, or the
                                name of a container port
                              rule: 'type(self) == int ? self >= 1 && self <= 65535
                                : size(self) <= 15 && self.matches(''^[a-z0-9]+(-[a-z0-9]+)*$'')
                                && self.matches(''[a-z]'')'
                        required:
                        - port
                        type: object
                      terminationGracePeriodSeconds:
                        description: Optional duration in seconds the pod needs to
                          terminate gracefully upon probe failure. The grace period
                          is the duration in seconds after the processes running in
                          the pod are sent a termination signal and the time when
                          the processes are forcibly halted with a kill signal. Set
                          this value longer than the expected cleanup time for your
                          process. If this value is nil, the pod's terminationGracePeriodSeconds
                          will be used. Otherwise, this value overrides the value
                          provided by the pod spec. Value must be non-negative integer.
                          The value zero indicates stop immediately via the kill signal
                          (no opportunity to shut down). This is a beta field and
                          requires enabling ProbeTerminationGracePeriod feature gate.
                          Minimum value is 1. spec.terminationGracePeriodSeconds is
                          used if unset.
                        format: int64
                        minimum: 1
                        type: integer
                      timeoutSeconds:
                        description: 'Number of seconds after which the probe times
                          out. Defaults to 1 second. Minimum value is 1. More info:
                          https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes'
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: a probe needs exactly one of exec, httpGet, tcpSocket
                        and grpc
                      rule: '[has(self.exec), has(self.httpGet), has(self.tcpSocket),
                        has(self.grpc)].exists_one(given, given)'
                    - message: a readiness probe cannot have terminationGracePeriodSeconds
                      rule: '!has(self.terminationGracePeriodSeconds)'
                type: object
              rules:
                additionalProperties:
                  enum:
                  - Ignore
                  - Warn
                  - Deny
                  type: string
                description: 'An action for each rule ID. Ignore drops the finding
                  and its fix, Warn makes it a warning, and Deny makes it an error
                  that is refused whatever onViolation says. Rule IDs: prestop-broken,
                  prestop-too-short, prestop-missing, prestop-needs-binary, grace-too-short,
                  grace-over-limit, grace-misplaced, readiness-missing, probes-identical,
                  shell-loses-signal, launcher-loses-signal, drain-disabled, sidecar-exits-first,
                  service-never-drains, rollout-downtime, annotation-malformed.'
                maxProperties: 64
                nullable: true
                type: object
                x-kubernetes-validations:
                - message: 'each key must be a rule ID: prestop-broken, prestop-too-short,
                    prestop-missing, prestop-needs-binary, grace-too-short, grace-over-limit,
                    grace-misplaced, readiness-missing, probes-identical, shell-loses-signal,
                    launcher-loses-signal, drain-disabled, sidecar-exits-first, service-never-drains,
                    rollout-downtime, annotation-malformed'
                  rule: self.all(id, id in ["prestop-broken","prestop-too-short","prestop-missing","prestop-needs-binary","grace-too-short","grace-over-limit","grace-misplaced","readiness-missing","probes-identical","shell-loses-signal","launcher-loses-signal","drain-disabled","sidecar-exits-first","service-never-drains","rollout-downtime","annotation-malformed"])
              selector:
                description: 'Selects pods by their labels. Default: all pods.'
                nullable: true
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that
                        contains values, a key, and an operator that relates the key
                        and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          minLength: 1
                          type: string
                        operator:
                          description: operator represents a key's relationship to
                            a set of values. Valid operators are In, NotIn, Exists
                            and DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: values is an array of string values. If the
                            operator is In or NotIn, the values array must be non-empty.
                            If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: values must be given for In and NotIn, and only for
                          them
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single
                      {key,value} in the matchLabels map is equivalent to an element
                      of matchExpressions, whose key field is "key", the operator
                      is "In", and the values array contains only "value". The requirements
                      are ANDed.
                    type: object
                type: object
              slackSeconds:
                description: 'The margin between the end of the app''s timeout and
                  SIGKILL. Default: 5.'
                format: int64
                maximum: 3600
                minimum: 0
                nullable: true
                type: integer
            type: object
            x-kubernetes-validations:
            - message: maxGracePeriodSeconds must be at least preStopSeconds + appTimeoutSeconds
                + slackSeconds
              rule: '!has(self.maxGracePeriodSeconds) || (has(self.preStopSeconds)
                ? self.preStopSeconds : 0) + (has(self.appTimeoutSeconds) ? self.appTimeoutSeconds
                : 0) + (has(self.slackSeconds) ? self.slackSeconds : 0) <= self.maxGracePeriodSeconds'
          status:
            description: What the controller has seen of the pods that this policy
              selects.
            nullable: true
            properties:
              compliantPods:
                description: Selected pods that need no change and have no errors.
                format: int64
                minimum: 0
                nullable: true
                type: integer
              conditions:
                description: 'Ready: the policy is understood and in force. Compliant:
                  every selected pod meets it.'
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition
                        transitioned from one status to another. This should be when
                        the underlying condition changed. If that is not known, then
                        using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating
                        details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation
                        that the condition was set based upon. For instance, if .metadata.generation
                        is currently 12, but the .status.conditions[x].observedGeneration
                        is 9, the condition is out of date with respect to the current
                        state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition. Producers
                        of specific condition types may define expected values and
                        meanings for this field, and whether the values are considered
                        a guaranteed API. The value should be a CamelCase string.
                        This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                nullable: true
                type: array
              kills:
                description: SIGKILLs seen in selected pods.
                format: int64
                minimum: 0
                nullable: true
                type: integer
              lastKill:
                description: The latest of those kills.
                nullable: true
                properties:
                  cause:
                    description: Why it was killed, as in its SIGKILLed event.
                    type: string
                  container:
                    description: The container that was killed.
                    type: string
                  pod:
                    description: The pod, as NAMESPACE/NAME.
                    type: string
                  time:
                    description: When it was killed.
                    format: date-time
                    type: string
                required:
                - cause
                - container
                - pod
                - time
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              restartNeededPods:
                description: Selected pods that lack what the policy would inject.
                  They gain it when they are replaced.
                format: int64
                minimum: 0
                nullable: true
                type: integer
              selectedPods:
                description: Running pods that the policy selects.
                format: int64
                minimum: 0
                nullable: true
                type: integer
              violatingPods:
                description: Selected pods with errors that injection cannot fix.
                  A pod may also need a restart.
                format: int64
                minimum: 0
                nullable: true
                type: integer
              worstWorkloads:
                description: The workloads with the most pods that are not compliant,
                  at most ten.
                items:
                  description: The top-level owner of some pods, or an ownerless pod.
                  properties:
                    kind:
                      description: Such as Deployment.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                    restartNeededPods:
                      description: Its pods that lack what the policy would inject.
                      format: int64
                      minimum: 0
                      type: integer
                    violatingPods:
                      description: Its pods with errors that injection cannot fix.
                      format: int64
                      minimum: 0
                      type: integer
                  required:
                  - kind
                  - name
                  - namespace
                  - restartNeededPods
                  - violatingPods
                  type: object
                nullable: true
                type: array
            type: object
        title: ShutdownPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drainwell
  labels:
    app.kubernetes.io/instance: drainwell
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups: [drainwell.dev]
    resources: [shutdownpolicies, clustershutdownpolicies]
    verbs: [list, watch]
  - apiGroups: [drainwell.dev]
    resources: [shutdownpolicies/status, clustershutdownpolicies/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [services, configmaps, pods, events]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, get, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [drainwell]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drainwell-admin
  labels:
    app.kubernetes.io/instance: drainwell
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [drainwell.dev]
    resources: [shutdownpolicies]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drainwell-view
  labels:
    app.kubernetes.io/instance: drainwell
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [drainwell.dev]
    resources: [shutdownpolicies]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drainwell
  labels:
    app.kubernetes.io/instance: drainwell
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: drainwell
subjects:
  - kind: ServiceAccount
    name: drainwell
    namespace: "drainwell-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drainwell
  namespace: "drainwell-system"
  labels:
    app.kubernetes.io/instance: drainwell
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/version: 0.1.0
rules:
  # RBAC cannot limit `create` to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [drainwell]
    verbs: [get, update, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [drainwell-ca]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drainwell
  namespace: "drainwell-system"
  labels:
    app.kubernetes.io/instance: drainwell
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: drainwell
subjects:
  - kind: ServiceAccount
    name: drainwell
    namespace: "drainwell-system"
---
apiVersion: v1
kind: Service
metadata:
  name: drainwell
  namespace: "drainwell-system"
  labels:
    app.kubernetes.io/instance: drainwell
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/instance: "drainwell"
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: drainwell
  namespace: "drainwell-system"
  labels:
    app.kubernetes.io/instance: drainwell
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 2
  # kube-proxy routes to a pod about a second after it is ready. Rollouts, and whoever waits for one, allow for that.
  minReadySeconds: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/instance: drainwell
      app.kubernetes.io/name: drainwell
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: drainwell
        app.kubernetes.io/name: drainwell
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: drainwell
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/instance: drainwell
                    app.kubernetes.io/name: drainwell
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: drainwell
          image: "localhost/drainwell:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --name=drainwell
            - --webhook-port=8443
            - --metrics-port=8080
            - --log-level=info
            - --log-format=text
            - --drain-seconds=5
            - "--namespace-selector={\"matchExpressions\":[{\"key\":\"kubernetes.azure.com/managedby\",\"operator\":\"NotIn\",\"values\":[\"aks\"]}]}"
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: webhook
              containerPort: 8443
            - name: metrics
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: drainwell
  labels:
    app.kubernetes.io/instance: drainwell
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/version: 0.1.0
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: pods.drainwell.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service:
        name: drainwell
        namespace: "drainwell-system"
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
        - drainwell-system
      - key: kubernetes.azure.com/managedby
        operator: NotIn
        values:
        - aks
    # Called again if a later webhook changes the pod, so that its sidecars are seen.
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
  - name: own-namespace.pods.drainwell.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service:
        name: drainwell
        namespace: "drainwell-system"
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: In
        values:
        - drainwell-system
      - key: kubernetes.azure.com/managedby
        operator: NotIn
        values:
        - aks
    # Called again if a later webhook changes the pod, so that its sidecars are seen.
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    objectSelector:
      matchExpressions:
        - key: app.kubernetes.io/name
          operator: NotIn
          values: [drainwell]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: drainwell
  labels:
    app.kubernetes.io/instance: drainwell
    app.kubernetes.io/name: drainwell
    app.kubernetes.io/version: 0.1.0
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: workloads.drainwell.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service:
        name: drainwell
        namespace: "drainwell-system"
        path: /validate
        port: 443
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
      - key: kubernetes.azure.com/managedby
        operator: NotIn
        values:
        - aks
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets, replicasets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [jobs, cronjobs]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [argoproj.io]
        apiVersions: [v1alpha1]
        resources: [rollouts]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    # What is never refused does not wait for drainwell either.
    matchConditions:
      - name: not-owned-by-a-controller
        expression: >-
          !has(object.metadata.ownerReferences)
          || !object.metadata.ownerReferences.exists(owner, has(owner.controller) && owner.controller)
      - name: not-being-deleted
        expression: "!has(object.metadata.deletionTimestamp)"
      - name: not-drainwell-itself
        expression: >-
          request.namespace != "drainwell-system" || request.resource.resource != "deployments"
          || object.metadata.name != "drainwell"
