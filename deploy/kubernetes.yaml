# A job named airports. Set the image, brokers, bucket, region and AWS credentials, and first make what it reads:
#   kubectl create configmap airports --from-file=examples/flights/pipeline.yaml
#   kubectl create secret generic airports --from-literal=http-token="$(openssl rand -hex 24)"
apiVersion: v1
kind: Service
metadata:
  name: airports
  labels: {app: airports}
spec:
  clusterIP: None
  # A member that is loading one partition still answers for its others.
  publishNotReadyAddresses: true
  selector: {app: airports}
  ports:
    - {name: http, port: 8080}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: airports
spec:
  serviceName: airports
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: airports}
  template:
    metadata:
      labels: {app: airports}
    spec:
      # A handover may take twice the session timeout.
      terminationGracePeriodSeconds: 130
      # Kubernetes would give a service named varve variables that look like flags.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: runner
          image: varve
          args: [run, /etc/varve/pipeline.yaml]
          env:
            - {name: VARVE_BROKERS, value: "kafka:9092"}
            - {name: VARVE_STATE, value: "s3://my-bucket/jobs/airports"}
            - {name: AWS_REGION, value: eu-west-1}
            - {name: VARVE_LOG_FORMAT, value: json}
            # Static membership: a pod's partitions wait this long for it to come back.
            - {name: VARVE_SESSION_TIMEOUT, value: 60s}
            - name: VARVE_INSTANCE_ID
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: VARVE_HTTP, value: "0.0.0.0:8080"}
            - {name: VARVE_HTTP_ADVERTISE, value: "http://$(VARVE_INSTANCE_ID).airports:8080"}
            - {name: VARVE_HTTP_TOKEN_FILE, value: /run/secrets/varve/http-token}
            - {name: VARVE_STATE_MEMORY, value: 512MiB}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1536Mi}
            limits: {memory: 1536Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: pipeline, mountPath: /etc/varve, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/varve, readOnly: true}
            - {name: cache, mountPath: /tmp}
      volumes:
        - name: pipeline
          configMap: {name: airports}
        - name: secrets
          secret: {secretName: airports}
        - name: cache
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: airports
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: airports}
---
# It needs an adapter that serves varve_lag_records, summed by pod, as a custom metric.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: airports
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: airports}
  minReplicas: 2
  # Members beyond the number of partitions have nothing to do.
  maxReplicas: 4
  metrics:
    - type: Pods
      pods:
        metric: {name: varve_lag_records}
        target: {type: AverageValue, averageValue: "1000000"}
  behavior:
    scaleUp: {stabilizationWindowSeconds: 120}
    # A static member's partitions stand still for a session timeout after it has gone, so shrink seldom.
    scaleDown: {stabilizationWindowSeconds: 1800}
