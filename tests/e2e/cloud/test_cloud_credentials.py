"""Each source of credentials, their renewal, and that no secret is shown."""

import base64
import hashlib
import json
import subprocess
import time
from datetime import UTC, datetime
from urllib.parse import unquote

import pytest
from harness import eventually, landfs
from mocks import Service, as_json, refusal
from stores import AWS_KEY, AWS_SECRET, AZURE_ACCOUNT, AZURE_KEY, botocore_signature


def is_let_in(store, *options):
    """An empty bucket has no table; any other answer is the store's refusal."""
    said = landfs("show", store.url("table"), *[part for option in options for part in ("-o", option)], status=1).stderr
    assert "no Delta table" in said, said
    return True


def aws_keys(lifetime=3600):
    expiry = f"{datetime.fromtimestamp(time.time() + lifetime, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {"AccessKeyId": AWS_KEY, "SecretAccessKey": AWS_SECRET, "Expiration": expiry}


def sts_reply(_):
    return 200, {}, f"<Credentials>{''.join(f'<{k}>{v}</{k}>' for k, v in aws_keys().items())}</Credentials>".encode()


@pytest.fixture
def keyless(cloud, minio):
    cloud.set(AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None)
    return minio


def test_aws_keys_come_from_options_and_profiles(cloud, keyless, tmp_path):
    assert "no AWS credentials" in landfs("show", keyless.url("table"), status=1).stderr
    assert is_let_in(keyless, f"awsAccessKey={AWS_KEY}", f"awsSecretKey={AWS_SECRET}")
    (tmp_path / ".aws").mkdir()
    keys = f"aws_access_key_id = {AWS_KEY}\naws_secret_access_key = {AWS_SECRET}\n"
    (tmp_path / ".aws/credentials").write_text(f"[default]\n{keys}")
    assert is_let_in(keyless)
    (tmp_path / ".aws/credentials").write_text("[default]\naws_access_key_id = x\naws_secret_access_key = y\n")
    (tmp_path / ".aws/config").write_text(
        f"[profile work]\ns3 =\n  addressing_style = path\n{keys}[profile sso]\na = b\n"
    )
    cloud.set(AWS_PROFILE="work")
    assert is_let_in(keyless)
    cloud.set(AWS_PROFILE="sso")
    assert "profile sso has no keys" in landfs("show", keyless.url("table"), status=1).stderr


def test_an_aws_role_is_assumed_with_a_web_identity_or_with_keys(cloud, keyless, tmp_path):
    sts = cloud.serve(Service(sts_reply))
    (tmp_path / "token").write_text("pod-token\n")
    cloud.set(AWS_ENDPOINT_URL_STS=sts.url, AWS_WEB_IDENTITY_TOKEN_FILE=tmp_path / "token", AWS_ROLE_ARN="arn:pod")
    assert is_let_in(keyless)
    assert sts.requests[-1].form.items() >= {"RoleArn": "arn:pod", "WebIdentityToken": "pod-token"}.items()

    cloud.set(AWS_ACCESS_KEY_ID="caller", AWS_SECRET_ACCESS_KEY="x", AWS_SESSION_TOKEN="session")
    assert is_let_in(keyless, "roleArn=arn:lake", "roleExternalId=outer", f"stsEndpoint={sts.url}")
    request = sts.requests[-1]
    assert request.form.items() >= {"Action": "AssumeRole", "RoleArn": "arn:lake", "ExternalId": "outer"}.items()
    assert "Credential=caller/" in request.headers["authorization"]
    assert request.headers["x-amz-security-token"] == "session"


@pytest.fixture
def profiles(cloud, s3, tmp_path):
    """Sets ~/.aws/config, and returns the access key that the profile `work` then signs with."""
    cloud.set(AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None, AWS_PROFILE="work")
    (tmp_path / ".aws/sso/cache").mkdir(parents=True)

    def key_for(config, refusal=None):
        (tmp_path / ".aws/config").write_text(config)
        if refusal:
            assert refusal in landfs("show", s3.url("table"), status=(1, 2)).stderr
            return None
        assert is_let_in(s3)
        return signer_of(s3.proxy.requests[-1])

    return key_for


def signer_of(request):
    return request.headers["authorization"].split("Credential=")[1].split("/")[0]


def test_a_profile_assumes_a_chain_of_roles(cloud, profiles, tmp_path):
    def assume(request):
        keys = f"<AccessKeyId>{request.form['RoleArn']}</AccessKeyId><SecretAccessKey>x</SecretAccessKey>"
        return 200, {}, f"<Credentials>{keys}</Credentials>".encode()

    sts = cloud.serve(Service(assume))
    cloud.set(AWS_ENDPOINT_URL_STS=sts.url)
    work = "[profile work]\nrole_arn = last\nexternal_id = outer\nrole_session_name = me\nduration_seconds = 900\n"
    base = '[profile "the base"]\nrole_arn = first\nsource_profile = the base\n'
    keys = "aws_access_key_id = user\naws_secret_access_key = x\n"
    assert (
        profiles(
            f"{work}source_profile = middle\n[profile middle]\nrole_arn = next\nsource_profile = the base\n{base}{keys}"
        )
        == "last"
    )
    assert [(signer_of(request), request.form["RoleArn"]) for request in sts.requests] == [
        ("user", "next"),
        ("next", "last"),
    ]
    assert (
        sts.requests[-1].form.items() >= dict(ExternalId="outer", RoleSessionName="me", DurationSeconds="900").items()
    )
    assert profiles(f"{work}source_profile = work\n{keys}") == "last"

    (tmp_path / "token").write_text("pod-token")
    assert profiles(f"{work}web_identity_token_file = {tmp_path}/token\n") == "last"
    assert sts.requests[-1].form["WebIdentityToken"] == "pod-token"
    container = cloud.serve(Service(lambda _: as_json(aws_keys())))
    cloud.set(AWS_CONTAINER_CREDENTIALS_FULL_URI=container.url)
    assert profiles(f"{work}credential_source = EcsContainer\n") == "last" and signer_of(sts.requests[-1]) == AWS_KEY

    profiles(f"{work}source_profile = the base\n{base}", "leads in a circle")
    profiles(work, "no source_profile or credential_source")
    profiles(f"{work}mfa_serial = phone\n", "cannot ask for a code")


def test_a_profile_runs_a_credential_process(profiles, tmp_path):
    (tmp_path / "my keys").write_text(json.dumps({"Version": 1, **aws_keys(), "AccessKeyId": "made"}))
    assert profiles(f'[profile work]\ncredential_process = cat "{tmp_path}/my keys"\n') == "made"
    profiles("[profile work]\ncredential_process = false hush\n", "false failed; run it by hand")
    profiles("[profile work]\ncredential_process = echo {}\n", "credential_process gave no credentials")


@pytest.mark.parametrize("session", ["firm", "https://firm.example/start"], ids=["session", "legacy"])
def test_a_profile_uses_the_sso_login_of_the_aws_cli(cloud, profiles, tmp_path, session):
    keys = {
        "accessKeyId": "single",
        "secretAccessKey": "x",
        "sessionToken": "y",
        "expiration": int(time.time() + 900) * 1000,
    }
    portal = cloud.serve(Service(lambda _: as_json({"roleCredentials": keys})))
    cloud.set(AWS_ENDPOINT_URL_SSO=portal.url)
    config = "[profile work]\nsso_account_id = 123\nsso_role_name = Loader\n"
    config += "sso_session = firm\n[sso-session firm]\n" if session == "firm" else ""
    config += "sso_start_url = https://firm.example/start\nsso_region = eu-west-1\n"
    profiles(config, "aws sso login")
    cache = tmp_path / f".aws/sso/cache/{hashlib.sha1(session.encode()).hexdigest()}.json"
    cache.write_text(json.dumps({"accessToken": "login", "expiresAt": aws_keys(-60)["Expiration"]}))
    profiles(config, "aws sso login")
    cache.write_text(json.dumps({"accessToken": "login", "expiresAt": aws_keys()["Expiration"]}))
    assert profiles(config) == "single"
    (request,) = portal.requests
    assert (request.path, request.query) == ("/federation/credentials", {"account_id": "123", "role_name": "Loader"})
    assert request.headers["x-amz-sso_bearer_token"] == "login"


def test_minio_accepts_the_session_that_it_hands_out(minio):
    assert is_let_in(minio, "roleArn=arn:aws:iam::000000000000:role/any")
    assert minio.proxy.requests[-1].headers["x-amz-security-token"]


def test_an_aws_container_or_instance_is_asked_unless_that_is_off(cloud, keyless):
    def answer(request):
        if request.method == "PUT" and "x-aws-ec2-metadata-token-ttl-seconds" in request.headers:
            return 200, {}, b"ticket"
        if "ticket" not in (request.headers.get("x-aws-ec2-metadata-token"), request.headers.get("authorization")):
            return refusal(401, "Unauthorized")
        return (200, {}, b"loader\n") if request.path.endswith("security-credentials/") else as_json(aws_keys())

    service = cloud.serve(Service(answer))
    cloud.set(AWS_EC2_METADATA_SERVICE_ENDPOINT=service.url)
    landfs("show", keyless.url("table"), status=1)
    cloud.set(AWS_EC2_METADATA_DISABLED=None)
    landfs("show", keyless.url("table"), "-o", "metadataServices=off", status=1)
    assert not service.requests
    assert is_let_in(keyless) and service.requests[-1].path == "/latest/meta-data/iam/security-credentials/loader"
    cloud.set(AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{service.url}/task", AWS_CONTAINER_AUTHORIZATION_TOKEN="ticket")
    assert is_let_in(keyless) and service.requests[-1].path == "/task"


def test_azure_takes_a_key_or_a_shared_access_signature(cloud, source):
    azure = cloud.store("azurite")
    cloud.set(AZURE_STORAGE_CONNECTION_STRING="AccountName=another;AccountKey=eA==")
    cloud.set(AZURE_STORAGE_ENDPOINT=f"{azure.proxy.url}/{AZURE_ACCOUNT}", AZURE_STORAGE_ACCOUNT_KEY=AZURE_KEY)
    assert is_let_in(azure)
    cloud.set(AZURE_STORAGE_ACCOUNT_KEY=None, AZURE_STORAGE_SAS_TOKEN=f"?{azure.shared_access_signature()}")
    source.put("a.csv", "n\n1\n")
    cloud.loader(source.dir, azure.url("table")).load()
    assert azure.column("n") == ["1"] and "authorization" not in azure.proxy.requests[-1].headers


@pytest.mark.parametrize("way", ["connection string", "variables", "option"])
def test_the_settings_of_one_azure_account_never_serve_another(cloud, source, way):
    azure = cloud.store("azurite")
    address, signature = f"{azure.proxy.url}/{AZURE_ACCOUNT}", azure.shared_access_signature()
    options = {"metadataServices": "off"}
    if way == "connection string":
        cloud.set(AZURE_STORAGE_CONNECTION_STRING=f"BlobEndpoint={address};SharedAccessSignature={signature}")
    else:
        cloud.set(AZURE_STORAGE_CONNECTION_STRING=None, AZURE_STORAGE_SAS_TOKEN=signature)
        cloud.set(**{"AZURE_STORAGE_ENDPOINT": address} if way == "variables" else {"AZURE_STORAGE_ACCOUNT": "plant"})
        options |= {"storeEndpoint": address} if way == "option" else {}
    source.put("a.csv", "n\n1\n")
    done = cloud.loader(source.dir, f"abfss://{azure.name}@other.dfs.example.invalid/table").load(status=1, **options)
    assert "no Azure credentials" in done.stderr and not azure.proxy.requests
    cloud.loader(source.dir, f"az://{azure.name}/table", "again").load(**options)
    assert azure.column("n") == ["1"]


def test_a_connection_string_that_names_no_account_is_refused(cloud):
    azure = cloud.store("azurite")
    cloud.set(AZURE_STORAGE_CONNECTION_STRING=f"BlobEndpoint={azure.proxy.url};SharedAccessSignature=sig=x")
    assert "add AccountName=plant" in landfs("show", azure.url("table"), status=2).stderr and not azure.proxy.requests


def test_each_cloud_has_an_address_of_its_own(cloud, s3):
    gcs = cloud.store("gcs")
    gcs.put("in/a.csv", "n\n1\n")
    cloud.set(AWS_ENDPOINT_URL=None)
    cloud.loader(gcs.url("in"), s3.url("table")).load(storeEndpoint=s3.proxy.url)
    assert s3.column("n") == ["1"]
    cloud.set(STORAGE_EMULATOR_HOST=None)
    assert is_let_in(gcs, f"gcsEndpoint={gcs.proxy.url}", f"storeEndpoint={s3.proxy.url}")


def test_azure_tokens_come_from_an_application_or_a_managed_identity(cloud, tmp_path):
    azure = cloud.store("azurite")
    tokens = cloud.serve(
        Service(lambda _: as_json({"access_token": "entra", "expires_on": f"{time.time() + 900:.0f}"}))
    )

    def sign_instead(request, forward):
        if request.headers.get("authorization") != "Bearer entra":
            return refusal(401, "InvalidAuthenticationInfo")
        return forward(azure.signed(request.method, request.path.removeprefix(f"/{AZURE_ACCOUNT}/"), request.query))

    azure.proxy.rule = sign_instead
    cloud.set(AZURE_STORAGE_CONNECTION_STRING=None, AZURE_STORAGE_ENDPOINT=f"{azure.proxy.url}/{AZURE_ACCOUNT}")
    cloud.set(AZURE_AUTHORITY_HOST=tokens.url, AZURE_POD_IDENTITY_AUTHORITY_HOST=tokens.url)
    said = landfs("show", azure.url("table"), "-o", "metadataServices=off", status=1).stderr
    assert "no Azure credentials" in said and not tokens.requests
    assert is_let_in(azure) and tokens.requests[-1].headers["metadata"] == "true"
    cloud.set(IDENTITY_ENDPOINT=f"{tokens.url}/hosted", IDENTITY_HEADER="proof")
    assert is_let_in(azure) and tokens.requests[-1].headers["x-identity-header"] == "proof"
    assert is_let_in(azure, "tenantId=t", "clientId=c", "clientSecret=s&+")
    assert (tokens.requests[-1].path, tokens.requests[-1].form["client_secret"]) == ("/t/oauth2/v2.0/token", "s&+")
    (tmp_path / "token").write_text("federated")
    cloud.set(AZURE_TENANT_ID="t", AZURE_CLIENT_ID="c", AZURE_FEDERATED_TOKEN_FILE=tmp_path / "token")
    assert is_let_in(azure) and tokens.requests[-1].form["client_assertion"] == "federated"


def test_google_tokens_come_from_a_service_account_or_a_user(cloud, tmp_path):
    gcs = cloud.store("gcs")
    tokens = cloud.serve(Service(lambda _: as_json({"access_token": "machine-token", "expires_in": 900})))
    cloud.set(NO_GCE_CHECK="true")
    assert "no Google credentials" in landfs("show", gcs.url("table"), status=1).stderr and not gcs.metadata.requests
    key, file = tmp_path / "key.pem", tmp_path / "credentials.json"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)

    def claims():
        signed, _, signature = tokens.requests[-1].form["assertion"].rpartition(".")
        again = subprocess.run(["openssl", "dgst", "-sha256", "-sign", key], input=signed.encode(), capture_output=True)
        assert base64.urlsafe_b64decode(f"{signature}==") == again.stdout
        return json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))

    one_line = key.read_text().replace("\n", "\\n")
    assert is_let_in(gcs, "clientEmail=a@example.com", f"privateKey={one_line}", f"stsEndpoint={tokens.url}")
    assert claims()["iss"] == "a@example.com"
    cloud.set(GOOGLE_APPLICATION_CREDENTIALS=file)
    account = {"type": "service_account", "client_email": "b@example.com", "private_key": key.read_text()}
    file.write_text(json.dumps({**account, "token_uri": tokens.url}))
    assert is_let_in(gcs) and claims().items() >= {"iss": "b@example.com", "aud": tokens.url}.items()
    file.write_text(json.dumps({"type": "authorized_user", "refresh_token": "again", "token_uri": tokens.url}))
    assert is_let_in(gcs) and tokens.requests[-1].form["refresh_token"] == "again"


def test_google_tokens_come_from_an_external_account(cloud, tmp_path):
    def answer(request):
        if request.path == "/subject":
            assert (request.query, request.headers["metadata"]) == ({"resource": "api://a b"}, "True")
            return as_json({"token": "from-url"})
        if request.path == "/account":
            assert request.headers["authorization"] == "Bearer federated"
            return as_json({"accessToken": "account-token", "expireTime": aws_keys()["Expiration"]})
        return as_json({"access_token": "federated", "expires_in": 900})

    def subject_token(source, **more):
        account = {"type": "external_account", "audience": "//pool", "subject_token_type": "jwt", **more}
        file.write_text(json.dumps(account | {"token_url": f"{tokens.url}/token", "credential_source": source}))
        assert is_let_in(gcs)
        form = tokens.seen("POST", "/token")[-1].form
        assert form["audience"] == "//pool" and form["grant_type"].endswith("token-exchange")
        return form["subject_token"]

    gcs, tokens, file = cloud.store("gcs"), cloud.serve(Service(answer)), tmp_path / "credentials.json"
    gcs.server.tokens |= {"federated", "account-token"}
    cloud.set(GOOGLE_APPLICATION_CREDENTIALS=file, AWS_ACCESS_KEY_ID="key", AWS_SECRET_ACCESS_KEY="secret")
    (tmp_path / "subject").write_text("from-file\n")
    source = {"file": str(tmp_path / "subject")}
    assert subject_token(source, service_account_impersonation_url=f"{tokens.url}/account") == "from-file"
    assert gcs.proxy.requests[-1].headers["authorization"] == "Bearer account-token"
    source = {"url": f"{tokens.url}/subject?resource=api://a%20b", "headers": {"Metadata": "True"}}
    assert subject_token(source | {"format": {"type": "json", "subject_token_field_name": "token"}}) == "from-url"

    cloud.set(AWS_REGION="eu-west-1")
    address = f"{tokens.url}/{{region}}?Action=GetCallerIdentity&Version=2011-06-15"
    proof = json.loads(unquote(subject_token({"environment_id": "aws1", "regional_cred_verification_url": address})))
    headers = {header["key"].lower(): header["value"] for header in proof["headers"]}
    assert proof["url"] == address.format(region="eu-west-1") and headers["x-goog-cloud-target-resource"] == "//pool"
    assert headers["authorization"].endswith(botocore_signature("POST", proof["url"], headers, b"", "sts"))

    cloud.set(GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES=1)
    assert subject_token({"executable": {"command": """echo '{"id_token": "from-program"}'"""}}) == "from-program"
    cloud.set(GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES=None)
    assert "ALLOW_EXECUTABLES=1" in landfs("show", gcs.url("table"), status=2).stderr


@pytest.mark.parametrize("lifetime", [2, 3600], ids=["expiring", "revoked"])
def test_a_token_is_renewed(cloud, source, lifetime):
    gcs = cloud.store("gcs")

    def issue(_):
        gcs.server.tokens.add(token := f"token-{len(gcs.metadata.requests)}")
        return as_json({"access_token": token, "expires_in": lifetime})

    gcs.metadata.answer = issue
    loader = cloud.loader(source.dir, gcs.url("table"))
    source.put("a.csv", "n\n1\n")
    loader.start("--watch", trigger=0)
    eventually(lambda: gcs.column("n") == ["1"])
    if lifetime == 2:
        time.sleep(1.1)
    else:
        gcs.server.tokens.clear()
    source.put("b.csv", "n\n2\n")
    eventually(lambda: gcs.column("n") == ["1", "2"])
    assert gcs.proxy.seen("PUT", "1.json")[0].headers["authorization"] != "Bearer token-1"
    assert "problem" not in loader.log()


def test_no_secret_is_shown_or_kept(cloud, minio, source):
    secret = "hush-hush-9"
    source.put("a.csv", "n\n1\n")
    loader, said = cloud.loader(source.dir, minio.url("table")), []
    secrets = dict.fromkeys(("awsSecretKey", "clientSecret", "connectionString", "privateKey", "catalogToken"), secret)
    cloud.set(AWS_SESSION_TOKEN=secret)
    said.append(loader.load(status=1, awsAccessKey=AWS_KEY, **secrets))
    assert "check the credentials" in said[0].stderr
    said += [loader.verb(verb, source.dir, "--json", status=None) for verb in ("status", "files")]
    for url in (f"s3://key:{secret}@lake/t", f"abfss://c@a.dfs.core.windows.net/t?sig={secret}", f"https://{secret}"):
        said.append(landfs("preview", url, status=2))
        said += [cloud.loader(*pair).load(status=2) for pair in ((url, source.table), (source.dir, url))]
        said.append(loader.load(status=2, **{"cleanSource": "move", "cleanSource.moveDestination": url}))
    said.append(loader.load(status=2, storeEndpoint=f"http://user:{secret}@127.0.0.1"))
    assert not [done.args for done in said if secret in done.stdout + done.stderr]
    assert not [path for path in loader.state.iterdir() if path.is_file() and secret.encode() in path.read_bytes()]
