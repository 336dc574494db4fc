use serde_json::{Value as Json, json};

use super::*;
use crate::engine::environment::ConfigMapFacts;
use crate::engine::shell::launch;

/// A container and what surrounds it.
#[derive(Clone)]
struct Case {
    container: Json,
    config_map: Vec<(&'static str, &'static str)>,
    annotations: BTreeMap<Text, Text>,
    image: Option<ImageConfig>,
}

fn image(name: &str) -> Case {
    let container = json!({"name": "app", "image": name, "env": [], "envFrom": [{"secretRef": {"name": "keys"}}]});
    Case { container, config_map: Vec::new(), annotations: BTreeMap::new(), image: None }
}

fn app() -> Case {
    image("registry.example.com:5000/shop:1.0")
}

/// Words are separated by spaces, and `~` is a space inside one.
fn words(line: &str) -> Json {
    line.split(' ').map(|word| word.replace('~', " ")).collect()
}

fn command(line: &str) -> Case {
    app().with("command", words(line))
}

impl Case {
    fn with(&self, field: &str, value: Json) -> Self {
        let mut case = self.clone();
        case.container[field] = value;
        case
    }

    fn args(&self, line: &str) -> Self {
        self.with("args", words(line))
    }

    fn push(&self, list: &str, item: Json) -> Self {
        let mut case = self.clone();
        case.container[list].as_array_mut().unwrap().push(item);
        case
    }

    fn env(&self, name: &str, value: &str) -> Self {
        self.push("env", json!({"name": name, "value": value}))
    }

    fn secret(&self, name: &str) -> Self {
        self.push("env", json!({"name": name, "valueFrom": {"secretKeyRef": {"name": "keys", "key": "key"}}}))
    }

    fn in_config_map(&self, name: &'static str, value: &'static str) -> Self {
        let mut case = self.push("envFrom", json!({"configMapRef": {"name": "settings"}}));
        case.config_map.push((name, value));
        case
    }

    fn probe(&self, path: &str) -> Self {
        self.with("readinessProbe", json!({"httpGet": {"path": path, "port": 80}}))
    }

    fn annotated(&self, name: &str, value: &str) -> Self {
        Self { annotations: [(name.into(), value.into())].into(), ..self.clone() }
    }

    fn stopped_by(&self, signal: &str) -> Self {
        self.with("lifecycle", json!({"stopSignal": signal}))
    }

    fn runtime(&self) -> Option<Runtime> {
        let container: Container = serde_json::from_value(self.container.clone()).unwrap();
        let facts = ConfigMapFacts::extract(self.config_map.iter().copied());
        let (config_maps, image) = (|_: &str| Some(&facts), self.image.as_ref());
        let environment = Environment::new(&container, &config_maps, image);
        let programs = &launch(&container, &environment, image, true).programs;
        let pod_annotations = &self.annotations;
        recognise(&Evidence { container: &container, programs, environment: &environment, image, pod_annotations })
    }

    /// Compares with a summary such as `Traefik 5+10 default, drops`.
    #[track_caller]
    fn is(&self, expected: &str) {
        let summary = self.runtime().map_or("nothing".into(), |runtime| {
            let delay = runtime.delay.map_or_default(|delay| format!("{}+", delay.seconds));
            let timeout = match runtime.timeout {
                Timeout::Stated(setting) => setting.seconds.to_string(),
                Timeout::Default(seconds) => format!("{seconds} default"),
                Timeout::Ceiling(seconds) => format!("{seconds} ceiling"),
                Timeout::Unbounded => "unbounded".into(),
                Timeout::Unknown => "unknown".into(),
            };
            format!("{} {delay}{timeout}{}", runtime.name, if runtime.drops_work.is_some() { ", drops" } else { "" })
        });
        assert_eq!(summary, expected, "{}", self.container);
    }

    fn role(&self) -> Role {
        self.runtime().unwrap().role
    }
}

const PHASE: &str = "spring.lifecycle.timeout-per-shutdown-phase";

#[test]
fn spring_boot() {
    app().probe("/shop/actuator/health").is("Spring Boot 30 default");
    app().in_config_map("SPRING_PROFILES_ACTIVE", "prod").is("Spring Boot 30 default");
    app().in_config_map("SERVER_SHUTDOWN", "IMMEDIATE").is("Spring Boot 30 default, drops");
    app().env("SPRING_LIFECYCLE_TIMEOUTPERSHUTDOWNPHASE", "45").is("Spring Boot 1");
    app().env("SPRING_LIFECYCLE_TIMEOUTPERSHUTDOWNPHASE", "1m30s").is("Spring Boot unknown");
    app().secret("SPRING_LIFECYCLE_TIMEOUTPERSHUTDOWNPHASE").is("Spring Boot unknown");

    let mut case = command("java -cp lib shop.Main");
    let option = |seconds| format!("-Xmx1g -D{PHASE}={seconds}s");
    for (seconds, name, value) in [
        (1, "SPRING_LIFECYCLE_TIMEOUT_PER_SHUTDOWN_PHASE", "1s".into()),
        (2, "SPRING_LIFECYCLE_TIMEOUTPERSHUTDOWNPHASE", "PT2S".into()),
        (3, "JAVA_TOOL_OPTIONS", format!("{} {}", option(99), option(3))),
        (4, "JDK_JAVA_OPTIONS", option(4)),
        (5, "command", format!("java -cp lib {} shop.Main {}", option(5), option(99))),
        (6, "_JAVA_OPTIONS", option(6)),
        (7, "SPRING_APPLICATION_JSON", r#"{"spring.lifecycle": {"timeoutPerShutdownPhase": 7000}}"#.into()),
        (8, "args", format!(r#"--spring.application.json={{"{PHASE}":"8s"}}"#)),
        (9, "args", format!("--{PHASE}=9s")),
    ] {
        case = if matches!(name, "command" | "args") { case.with(name, words(&value)) } else { case.env(name, &value) };
        case.is(&format!("Spring Boot {seconds}"));
    }
}

#[test]
fn jvm_options_count_only_where_the_jvm_reads_them() {
    let option = format!("-D{PHASE}=50s");
    command(&format!("java {option} -jar app.jar")).is("Spring Boot 50");
    command(&format!("java -jar /app.jar {option}")).is("Spring Boot 30 default");
    command("java -jar app.jar").env("JAVA_OPTS", &option).is("Spring Boot 30 default");
    app().args("java $(JAVA_OPTS) -jar app.jar").env("JAVA_OPTS", &option).is("Spring Boot 50");
    app().env("JAVA_OPTS", &option).is("Spring Boot unknown");
    app().args(&option).is("Spring Boot unknown");
    command("java -jar app.jar").is("nothing");

    let image = Some(ImageConfig { env: vec!["SPRING_PROFILES_ACTIVE=prod".into()], ..Default::default() });
    Case { image, ..command("java -jar app.jar") }.is("Spring Boot 30 default");
}

#[test]
fn options_in_a_config_map_are_read_and_those_in_a_secret_are_unknown() {
    let spring = app().probe("/actuator/health");
    spring.in_config_map("JAVA_TOOL_OPTIONS", "-Xmx1g").is("Spring Boot 30 default");
    spring.secret("JAVA_TOOL_OPTIONS").is("Spring Boot unknown");
    spring.secret("JAVA_TOOL_OPTIONS").env("SPRING_LIFECYCLE_TIMEOUTPERSHUTDOWNPHASE", "9s").is("Spring Boot 9");
    app()
        .in_config_map("JAVA_TOOL_OPTIONS", "-Xss1m -Dspring.lifecycle.timeout-per-shutdown-phase=1m")
        .is("Spring Boot 60");
    let json = r#"{"spring": {"lifecycle": {"timeout-per-shutdown-phase": "50s"}}, "password": "x"}"#;
    app().in_config_map("SPRING_APPLICATION_JSON", json).is("Spring Boot 50");
}

#[test]
fn quarkus() {
    app().probe("/q/health/ready").is("Quarkus 0 default, drops");
    let case = command("java -jar /deployments/quarkus-run.jar").env("QUARKUS_SHUTDOWN_TIMEOUT", "20");
    case.is("Quarkus 20");
    case.env("QUARKUS_SHUTDOWN_DELAY", "10s").is("Quarkus 30");
    case.with("command", words("./application -Dquarkus.shutdown.timeout=1m30s")).is("Quarkus 90");
}

#[test]
fn micronaut() {
    let enabled = |value| app().env("MICRONAUT_LIFECYCLE_GRACEFUL_SHUTDOWN_ENABLED", value);
    app().env("MICRONAUT_ENVIRONMENTS", "k8s").is("Micronaut 0 default, drops");
    enabled("true").is("Micronaut 15 default");
    enabled("true").env("MICRONAUT_LIFECYCLE_GRACEFUL_SHUTDOWN_GRACE_PERIOD", "40s").is("Micronaut 40");
    enabled("false").env("MICRONAUT_LIFECYCLE_GRACEFUL_SHUTDOWN_GRACE_PERIOD", "40s").is("Micronaut 0 default, drops");
}

#[test]
fn dubbo() {
    app().env("DUBBO_SERVICE_SHUTDOWN_WAIT", "30s").is("Dubbo 10 default");
    command("java -Ddubbo.service.shutdown.wait.seconds=20 -jar a.jar").is("Dubbo 20");
    let in_spring = app().probe("/actuator/health");
    in_spring.env("DUBBO_SERVICE_SHUTDOWN_WAIT", "15000").is("Spring Boot 30 default");
    in_spring.env("DUBBO_SERVICE_SHUTDOWN_WAIT", "60000").is("Dubbo 60");
}

#[test]
fn gunicorn() {
    command("/venv/bin/gunicorn --timeout 120 --bind $(HOST) app:api").is("gunicorn 30 default");
    command("poetry run python3.12 -m gunicorn --graceful=45 app:api").is("gunicorn 45");
    command("./wait-for-it.sh postgres -- gunicorn -c conf.py app:api").is("gunicorn unknown");
    command("gunicorn --graceful-timeout 0").is("gunicorn 0, drops");
    command("gunicorn --graceful-timeout $(LIMIT)").in_config_map("LIMIT", "70").is("gunicorn 70");
    command("gunicorn --graceful-timeout $(LIMIT)").is("gunicorn unknown");
    app().args("gunicorn $(OPTIONS) app:api").secret("OPTIONS").is("gunicorn unknown");
    command("gunicorn").stopped_by("SIGQUIT").is("gunicorn 30 default, drops");
    let case = app().in_config_map("GUNICORN_CMD_ARGS", "--workers 2 --graceful-timeout=50");
    case.is("gunicorn 50");
    case.args("gunicorn --graceful-timeout 9 --graceful-timeout 10").is("gunicorn 10");
    let origin = "--graceful-timeout".into();
    assert_eq!(case.runtime().unwrap().timeout, Timeout::Stated(Setting { seconds: 50, origin }));
}

#[test]
fn uvicorn() {
    command("uvicorn app:api").is("uvicorn unbounded");
    let case = command("uv run --no-sync uvicorn app:api").env("UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN", "20");
    case.is("uvicorn 20");
    case.args("--timeout-graceful-shutdown 25").is("uvicorn 25");
    case.with("command", words("gunicorn -k uvicorn.workers.UvicornWorker")).is("gunicorn 30 default");
    case.with("command", words("python main.py")).is("nothing");
}

#[test]
fn hypercorn() {
    command("hypercorn app:api").is("hypercorn 3 default");
    command("hypercorn --graceful-timeout 20 -c h.toml app:api").is("hypercorn 20");
}

#[test]
fn uwsgi() {
    command("uwsgi --die-on-term").is("uWSGI 0 default, drops");
    command("uwsgi --ini app.ini").is("uWSGI unknown, drops");
    command("uwsgi").in_config_map("UWSGI_HOOK_MASTER_START", "some hook").is("uWSGI unknown");
    let case = command("uwsgi --hook-master-start unix_signal:15~gracefully_kill_them_all");
    case.is("uWSGI 60 default");
    case.env("UWSGI_WORKER_RELOAD_MERCY", "20").is("uWSGI 20");
}

#[test]
fn celery() {
    let worker = command("celery -A shop worker");
    worker.is("Celery unbounded");
    assert_eq!(worker.role(), Role::Worker);
    worker.in_config_map("REMAP_SIGTERM", "SIGQUIT").is("Celery unknown, drops");
    command("airflow celery worker").is("Celery unbounded");
    command("airflow celery flower").is("nothing");
    command("celery -A worker beat").env("GUNICORN_CMD_ARGS", "-w 2").is("nothing");
}

#[test]
fn sidekiq() {
    command("bundle exec sidekiq -c 5").is("Sidekiq 25 default");
    app().args("bundle exec sidekiq -C config/sidekiq.yml").is("Sidekiq unknown");
    command("sidekiq -C config/sidekiq.yml -t60").is("Sidekiq 60");
}

#[test]
fn puma() {
    command("bin/entrypoint bundle exec rails s").is("Puma unbounded");
    command("rails server").env("WEB_CONCURRENCY", "2").is("Puma 30 default");
    command("puma -w 0").env("WEB_CONCURRENCY", "2").is("Puma unbounded");
    command("puma -C config/puma.rb -w 2").is("Puma unknown");
    command("rails db:migrate").is("nothing");
}

#[test]
fn unicorn() {
    command("unicorn_rails").is("Unicorn unknown, drops");
    command("unicorn").stopped_by("SIGQUIT").is("Unicorn 60 default");
    command("dumb-init --rewrite=15:3 unicorn").is("Unicorn unknown");
}

#[test]
fn pm2() {
    command("pm2-runtime app.js --kill-timeout 9000").is("pm2 2 default");
    command("pm2 start app.js --no-daemon --kill-timeout 9000").is("pm2 9");
    command("pm2-runtime ecosystem.config.js").is("pm2 unknown");
    app().env("PM2_KILL_TIMEOUT", "20000").is("pm2 20");
}

#[test]
fn next_js() {
    command("npx next start").is("Next.js unbounded");
    command("node server.js").env("NEXT_MANUAL_SIG_HANDLE", "false").is("Next.js unknown");
    command("next build").is("nothing");
}

#[test]
fn asp_net_core() {
    command("dotnet Shop.dll").probe("/healthz").is("ASP.NET Core 30 default");
    command("dotnet Migrate.dll").is("ASP.NET Core unknown");
    command("dotnet ef database update").is("nothing");
    let case = app().env("ASPNETCORE_SHUTDOWNTIMEOUTSECONDS", "10");
    case.is("ASP.NET Core 10");
    case.with("command", words("/app/Shop")).is("ASP.NET Core 10");
    command("/app/Shop").env("ASPNETCORE_URLS", "http://+:80").is("nothing");
    case.env("DOTNET_ShutdownTimeoutSeconds", "20").is("ASP.NET Core 20");
    case.env("DOTNET_SHUTDOWNTIMEOUTSECONDS", "20s").is("ASP.NET Core 30 default");
    case.args("--shutdownTimeoutSeconds 40").is("ASP.NET Core 40");
}

#[test]
fn nginx() {
    let case = image("public.ecr.aws/nginx/nginx:stable@sha256:00");
    case.probe("/actuator/health").is("nginx unbounded");
    case.args("nginx -g daemon~off;~worker_shutdown_timeout~1m;").is("nginx 60");
    case.args("nginx -g worker_shutdown_timeout~0;").is("nginx unbounded");

    let built = |signal: Option<&str>| {
        let config =
            ImageConfig { cmd: vec!["nginx".into()], stop_signal: signal.map(Into::into), ..Default::default() };
        Case { image: Some(config), ..case.clone() }
    };
    built(Some("SIGQUIT")).is("nginx unbounded");
    built(None).is("nginx unbounded, drops");
    built(None)
        .with("lifecycle", json!({"preStop": {"exec": {"command": words("nginx -s quit")}}}))
        .is("nginx unbounded");
}

#[test]
fn ingress_nginx() {
    image("registry.k8s.io/ingress-nginx/controller:v1.12").is("ingress-nginx 250 ceiling");
    app().args("/nginx-ingress-controller --shutdown-grace-period=20").is("ingress-nginx 20+250 ceiling");
}

#[test]
fn apache_httpd() {
    image("php:8.3-apache").is("Apache httpd unbounded");
    command("httpd -c GracefulShutdownTimeout~20").stopped_by("SIGTERM").is("Apache httpd 20, drops");
    image("busybox").args("httpd -f").is("nothing");
}

#[test]
fn traefik() {
    let case = image("traefik:v3");
    case.is("Traefik 10 default");
    let from_variable = case.env("TRAEFIK_ENTRYPOINTS_WEB_TRANSPORT_LIFECYCLE_GRACETIMEOUT", "40");
    from_variable.is("Traefik 40");
    from_variable.args("--entryPoints.web.address=:80").is("Traefik 10 default");
    from_variable.args("--configFile=/traefik.yml").is("Traefik unknown");
    case.args(
        "--entryPoints.a.transport.lifeCycle.requestAcceptGraceTimeout=15s \
         --entrypoints.a.transport.lifecycle.gracetimeout 5 --entrypoints.b.transport.lifecycle.gracetimeout=1m",
    )
    .is("Traefik 15+45");
}

#[test]
fn servers_that_only_a_config_file_can_limit() {
    image("php:8.3-fpm-alpine").is("php-fpm unknown");
    command("php-fpm8.2 -F").stopped_by("SIGTERM").is("php-fpm unknown, drops");
    image("haproxy:3.0").stopped_by("SIGUSR1").is("HAProxy unbounded");
    image("caddy:2").is("Caddy unbounded");
    image("coredns/coredns:1.11.3").args("-conf /etc/Corefile").is("CoreDNS unknown");
    image("postgres:15-alpine").is("PostgreSQL unbounded");
    command("/usr/bin/supervisord -n").is("supervisord unknown");
}

#[test]
fn s6_overlay() {
    command("/init").env("S6_KEEP_ENV", "1").is("s6-overlay 6 default");
    app().env("S6_KILL_GRACETIME", "20000").is("s6-overlay 23");
    app().env("S6_CMD_RECEIVE_SIGNALS", "1").is("s6-overlay unknown");
}

#[test]
fn pause() {
    image("registry.k8s.io/pause:3.10").is("pause 0 default");
}

#[test]
fn envoy() {
    let case = image("envoyproxy/envoy:v1.31").args("--drain-time-s 600");
    case.is("Envoy 0 default, drops");
    case.with("lifecycle", json!({"preStop": {"sleep": {"seconds": 5}}})).is("Envoy 0 default, drops");
    case.with("lifecycle", json!({"preStop": {"httpGet": {"path": "/shutdown"}}})).is("Envoy 0 default");
}

#[test]
fn istio() {
    let case = image("auto").with("name", json!("istio-proxy")).args("proxy sidecar");
    case.env("PROXY_CONFIG", "{}\n").is("Istio 5 default");
    assert_eq!(case.role(), Role::Proxy { waits_for_clients: false });
    assert_eq!(case.args("proxy router").role(), Role::App);

    let case = case.env("PROXY_CONFIG", r#"{"a":"b:1","terminationDrainDuration":"20s"}"#);
    case.is("Istio 20");
    case.with("restartPolicy", json!("Always")).is("Istio 0 default");
    let annotated = |config| case.annotated("proxy.istio.io/config", config);
    annotated("terminationDrainDuration: '45s' # slow\n# terminationDrainDuration: 1s").is("Istio 45");
    let waiting = annotated("proxyMetadata:\n  EXIT_ON_ZERO_ACTIVE_CONNECTIONS: \"true\"");
    waiting.is("Istio unbounded");
    assert_eq!(waiting.role(), Role::Proxy { waits_for_clients: true });
}

#[test]
fn linkerd() {
    let case = image("cr.l5d.io/linkerd/proxy:edge");
    case.is("Linkerd 120 ceiling");
    case.annotated("config.linkerd.io/shutdown-grace-period", "1m").is("Linkerd 60");
    case.env("LINKERD2_PROXY_SHUTDOWN_GRACE_PERIOD", "30000ms").is("Linkerd 30");
}

#[test]
fn cloud_sql_proxy() {
    let case = image("gcr.io/cloud-sql-connectors/cloud-sql-proxy:2.14");
    case.args("shop:eu:db").is("cloud-sql-proxy 0 default");
    let case = case.env("CSQL_PROXY_MAX_SIGTERM_DELAY", "10s");
    case.args("--min-sigterm-delay=5s").is("cloud-sql-proxy 5+10");
    case.args("--max-sigterm-delay 1m").is("cloud-sql-proxy 60");
    command("/cloud_sql_proxy -term_timeout=30s").is("cloud-sql-proxy 30");
}

#[test]
fn pgbouncer() {
    image("edoburu/pgbouncer:v1.23.1-p2").is("PgBouncer unbounded");
    image("bitnami/pgbouncer:1.22.1").is("PgBouncer 0 default");
}

#[test]
fn sharing_an_image_or_variables_is_not_running_the_runtime() {
    image("nginx/nginx-prometheus-exporter:1.3").args("--nginx.scrape-uri=x").is("nothing");
    image("my-nginx").is("nothing");
    image("php:8.3-cli").is("nothing");
    image("postgres:15").args("psql -c select").is("nothing");
    image("nginx").with("command", words("sleep infinity")).is("nothing");
    command("python scripts/report.py gunicorn").is("nothing");
    command("./wait-for.sh postgres").is("nothing");
    app().env("SERVER_SHUTDOWN_TIMEOUT", "10s").args("--server.shutdown-timeout=10s").is("nothing");
    command("node server.js").probe("/actuator/health").is("nothing");
    command("wget shop/actuator/health").is("nothing");
    app().env("MANAGEMENT_URL", "x").env("SPRING_API_URL", "x").is("nothing");
    for case in [
        image("mysql:8"),
        image("bitnami/jmx-exporter"),
        image("bank/ledger-db"),
        image("fluent/fluent-bit"),
        command("node server.js"),
        app().args("node server.js"),
        command("./entrypoint.sh python3 report.py"),
        app().with("restartPolicy", json!("Always")),
    ] {
        case.in_config_map("SPRING_DATASOURCE_URL", "jdbc:mysql://db").is("nothing");
    }
}

#[test]
fn settings_are_followed_through_a_shell() {
    let script = |script: &str| app().with("command", json!(["sh", "-c", script]));
    let java = script("java $JAVA_OPTS -jar app.jar").probe("/actuator/health");
    java.is("Spring Boot 30 default");
    java.in_config_map("JAVA_OPTS", "-Xmx1g").is("Spring Boot 30 default");
    java.in_config_map("JAVA_OPTS", "-Xmx1g -Dspring.lifecycle.timeout-per-shutdown-phase=1m").is("Spring Boot 60");
    java.secret("JAVA_OPTS").is("Spring Boot unknown");
    app().args("./entrypoint.sh serve").env("SPRING_PROFILES_ACTIVE", "prod").is("Spring Boot 30 default");
    app().args("serve --fast").env("SPRING_PROFILES_ACTIVE", "prod").is("Spring Boot 30 default");
    script("exec ./start.sh serve").env("SPRING_PROFILES_ACTIVE", "prod").is("Spring Boot 30 default");

    script("./manage.py migrate && gunicorn --graceful-timeout ${LIMIT} app").env("LIMIT", "40").is("gunicorn 40");
    script("GUNICORN_CMD_ARGS='--graceful-timeout 50' exec gunicorn app").is("gunicorn 50");
    script("export GUNICORN_CMD_ARGS=--graceful-timeout=60\ngunicorn app").is("gunicorn 60");
    script("gunicorn --check-config app && exec python worker.py").is("nothing");
    script("nginx -t && exec celery -A shop worker").is("Celery unbounded");
    app().with("args", json!(["bash", "-c", "exec bundle exec sidekiq -t 40"])).is("Sidekiq 40");
}
