package audit

import (
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"

	"github.com/creel/creel/internal/testhost"
)

// In these cases, what is between « and » must be masked, and nothing else.
func checkMask(t *testing.T, marked string, secrets ...string) {
	t.Helper()
	var want strings.Builder
	for part := range strings.SplitSeq(marked, "»") {
		shown, _, hides := strings.Cut(part, "«")
		if want.WriteString(shown); hides {
			want.WriteString(mark)
		}
	}
	testhost.Equal(t, Mask(strings.NewReplacer("«", "", "»", "").Replace(marked), secrets...), want.String())
}

func TestMaskHidesSecrets(t *testing.T) {
	body := strings.Repeat("Ab3", 12)
	keyLine := strings.Repeat("Ab3+/x", 10)
	for _, marked := range []string{
		`TOKEN=«abc» make`, `export DB_PASSWORD="«correct horse»" && make`, `PGPASSWORD='«p&ss;w$rd»' psql`, `PASSWORD=«p\&ss» make`,
		`PASSWORD=$'«a\tb»' make`, `SECRET_KEY_BASE=«f00» STRIPE_KEY=«x» DB_PASS=«y» rails s`, `docker run -e "API_KEY=«a b»" app`,
		`x --password «hunter2» --token=«abc» --api-key '«a b»' --client-secret "«s»" -v`, `java -Ddb.password=«x» App`,
		`curl -H "Authorization: Bearer «abc.def»" h`, `curl -H 'authorization: Basic «dTpw==»' -H 'X-Api-Key: «k»' -H PRIVATE-TOKEN:«t» h`,
		`curl -H 'Cookie: «a=b; c=d»' h`, `curl -su me:«pw» h`, `curl --user 'me:«p w»' h`, `curl -ume:«pw» h`, "curl -u sk_live_«" + body + "»: h", `TOKEN=«a»'«b c»' x`, `curl -u "$USER:«pw»" h`,
		`curl 'https://h/?access_token=«abc»&page=2'`, `curl -d '{"password":"«a b&c»","user":"me"}' h`, `curl -d "{\"apiKey\": \"«abc»\"}" h`,
		`curl -d 'user=me&password=«pw»&x=1' h`, `curl -d 'password=«pw&x=1»' h`,
		`git clone https://me:«p@ss»@h/r.git`, `psql 'postgres://me:«p&ss»@h/db'`, `git clone https://«` + body + `»@h/r`, `redis-cli -u redis://:«pw»@h`,
		`mysql -u root -p«pw» db`, `sshpass -p «pw» ssh -p 22 h`, `docker login -u me -p «pw» h`, `redis-cli -a «pw» ping`,
		`aws configure set aws_secret_access_key «abc/def+»`, `npm config set //h/:_authToken=«abc»`,
		"echo ghp_«" + body + "» sk-«ant-" + body + "» xoxb-«1234-5678-abcdefghij» AKIA«" + strings.Repeat("A2", 8) + "».",
		"echo eyJ«hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln»",
		"cat > k <<EOF\n-----BEGIN RSA PRIVATE KEY-----\n«" + keyLine + "»\n«" + keyLine + "»\n«AA==»\n-----END RSA PRIVATE KEY-----\nEOF",
		`printf '-----BEGIN PRIVATE KEY-----\n«` + keyLine + `»\n-----END PRIVATE KEY-----\n'`,
		"cat > c <<EOF\npassword: «hunter2»\napi_key = \"«abc»\"\nEOF", `sh -c 'TOKEN=«abc» make'`, `ssh h "x --password '«pw»'"`,
	} {
		checkMask(t, marked)
	}
	checkMask(t, `echo «s3cr3t-value»/x '«two words; more»' «abcdefgh»`, "s3cr3t-value", "two words; more", "abcde", "defgh", "")
}

func TestMaskShowsWhatRuns(t *testing.T) {
	for _, marked := range []string{
		`TOKEN=«a»;rm -rf x`, `TOKEN=«a»&&rm x`, `x --token «a»|sh`, `TOKEN=«a»>file`, `TOKEN=$(cat f) x`, "TOKEN=`cat f` x", `TOKEN="«a»$(rm x)b"`,
		`x --password <(rm x)`, `TOKEN= rm x`, "x --token\nrm x", `echo "TOKEN='"; rm x; echo "'"`, `echo "--token '«a»"; rm x; echo "'"`,
		`eval TOKEN='«a»; rm x'`, `sh -c 'TOKEN=«a»; rm x'`, `echo TOKEN='«a» rm x' | sh`, `TOKEN='rm -rf x'; $TOKEN`, `TOKEN='rm x'; eval "$TOKEN"`,
		`curl http://a:«b»;rm${IFS}x@h`, `/tmp/TOKEN=x/program`, "echo -----BEGIN PRIVATE KEY-----\nrm x\necho -----END PRIVATE KEY-----",
		"echo -----BEGIN PRIVATE KEY-----\nreboot\n-----END PRIVATE KEY-----", "echo Authorization:\nrm x",
	} {
		checkMask(t, marked)
	}
	checkMask(t, `echo «a»; rm «x»`, "a; rm x")
}

func TestMaskLeavesOrdinaryCommands(t *testing.T) {
	for _, command := range []string{
		`docker run -u 1000:1000 -p 80:80 app`, `mkdir -p a && sort --key=2 -u f`, `mysql -p db`, `docker login --password-stdin h`, `psql --no-password db`,
		`TOKEN=$TOKEN TOKEN_FILE=/run/t MAX_TOKENS=500 PWD=/tmp USE_TOKEN=abc x`, `grep -rn token src`, `git commit -m "token: refresh it sooner"`,
		`git checkout sk-fix-the-build-on-older-systems`, `echo $npm_config_cache_folder_name`, `git clone ssh://git@h:22/r`, `curl http://h:8080/a@b`,
		`python -c "sorted(x, key=len); token = next(y); token==3"`, `cat /etc/passwd`, `SSH_AUTH_SOCK=/tmp/a ssh h`, `curl h; ssh -u a:b`,
		`x --token --verbose`, `SECRET=true x`, `pytest tests/a.py::test_token::test_2`,
	} {
		checkMask(t, command)
	}
}

// shape lists what a line runs, and its operators.
func shape(line string) (parts []string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil, err
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			if len(node.Args) > 0 && node.Args[0].Lit() == "rm" {
				parts = append(parts, "rm")
			}
		case *syntax.BinaryCmd:
			parts = append(parts, node.Op.String())
		case *syntax.Redirect:
			parts = append(parts, node.Op.String())
		case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.Stmt:
			parts = append(parts, "statement")
		}
		return true
	})
	return parts, nil
}

func TestMaskKeepsALinesShape(t *testing.T) {
	pieces := []string{" TOKEN=", " x --token ", " x Authorization: ", " curl -u a:", " x http://a:", "@h", ` x "password":`, "a", "b1", " ", " ", `"`, `'`, `\`,
		"; rm ", "\nrm ", "|rm ", "&&rm ", "$(rm)", "`rm`", " >f", "<(rm)", "$", "=", `'a b'`, `"a;b"`, `""`}
	rapid.Check(t, func(t *rapid.T) {
		for _, parts := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(pieces), 2, 10), 30, 30).Draw(t, "lines") {
			line := strings.Join(parts, "")
			masked := Mask(line)
			if before, err := shape(line); err == nil {
				if after, err := shape(masked); err != nil || !slices.Equal(before, after) {
					t.Fatalf("%q became %q", line, masked)
				}
			}
		}
	})
}

func TestSecretValues(t *testing.T) {
	values := SecretValues(map[string]string{
		"GITHUB_TOKEN": "value-one", "GH_TOKEN": "value-one", "OPENAI_API_KEY": "value-two\n", "PGPASSWORD": "value-three", "DB_PASSWORD": "short",
		"PATH": "/usr/local/bin", "PWD": "/src/project", "OLDPWD": "/src/project", "SSH_AUTH_SOCK": "/tmp/agent.1", "TOKEN_FILE": "/run/secrets/token",
		"GIT_AUTHOR_NAME": "some author", "SSH_ASKPASS": "/usr/bin/ask", "TOKENIZERS_PARALLELISM": "disabled",
	})
	testhost.Equal(t, strings.Join(values, " "), "value-one value-three value-two")
}
