{{- $tlsSecret := include "drainwell.tlsSecret" . -}}
{{- $selector := dict "matchLabels" (include "drainwell.selectorLabels" . | fromYaml) -}}
{{- if eq (int .Values.webhook.port) (int .Values.metrics.port) }}
{{- fail "webhook.port and metrics.port must differ" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "drainwell.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  # kube-proxy routes to a pod about a second after it is ready. Rollouts, and whoever waits for one, allow for that.
  minReadySeconds: 2
  strategy:
    {{- if .Values.strategy }}
    {{- toYaml .Values.strategy | nindent 4 }}
    {{- else }}
    type: RollingUpdate
    rollingUpdate:
      maxSurge: {{ ternary 0 1 .Values.hostNetwork }}
      maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}
    {{- end }}
  selector:
    {{- toYaml $selector | nindent 4 }}
  template:
    metadata:
      labels:
        {{- merge dict .Values.podLabels (include "drainwell.labels" . | fromYaml) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "drainwell.serviceAccountName" . }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdown.preStopSeconds .Values.shutdown.drainSeconds 20 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  {{- toYaml $selector | nindent 18 }}
        {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ merge (dict "labelSelector" (.labelSelector | default $selector)) (omit . "labelSelector") | toYaml | indent 10 | trim }}
        {{- end }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: drainwell
          image: {{ include "drainwell.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --name={{ include "drainwell.fullname" . }}
            - --webhook-port={{ .Values.webhook.port }}
            - --metrics-port={{ .Values.metrics.port }}
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            - --drain-seconds={{ .Values.shutdown.drainSeconds }}
            - {{ printf "--namespace-selector=%s" (include "drainwell.namespaceSelector" .) | quote }}
            {{- if $tlsSecret }}
            - --tls-dir=/tls
            {{- end }}
            {{- range .Values.imageRegistries }}
            - {{ printf "--image-registry=%s" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: webhook
              containerPort: {{ .Values.webhook.port }}
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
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
                seconds: {{ .Values.shutdown.preStopSeconds }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- range $field := list "resources" "securityContext" }}
          {{- with get $.Values $field }}
          {{- dict $field . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          {{- if or $tlsSecret .Values.extraVolumeMounts }}
          volumeMounts:
            {{- if $tlsSecret }}
            - name: tls
              mountPath: /tls
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
      {{- if or $tlsSecret .Values.extraVolumes }}
      volumes:
        {{- if $tlsSecret }}
        - name: tls
          secret:
            secretName: {{ quote $tlsSecret }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
