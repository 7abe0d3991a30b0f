package lake

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/yoda-proxy/yoda/internal/testkit/proxytest"
)

// withoutCloud keeps every server of these tests from the machine's own keys, and from any metadata service but a mock.
func withoutCloud() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	_ = os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	_ = os.Setenv("AWS_CONFIG_FILE", os.DevNull)
}

const (
	mockRoot    = "/storage/v1/s3/history/"
	maxMockPut  = 16 << 20
	roleKeysDoc = `{"Code": "Success", "AccessKeyId": "role", "SecretAccessKey": "role-secret", "Token": "role-token", "Expiration": "2999-01-01T00:00:00Z"}`
)

// mockCloud hands out a role's keys, and has a bucket under a path, which takes only those keys and no large PUT.
type mockCloud struct {
	mu      sync.Mutex
	objects map[string][]byte
	parts   map[string]map[string][]byte
}

var authorization = regexp.MustCompile(`Credential=role/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)`)

func isSignedByRole(r *http.Request) bool {
	fields := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if fields == nil || r.Header.Get("X-Amz-Security-Token") != "role-token" {
		return false
	}
	r.Header.Set("Host", r.Host)
	canonical := r.Method + "\n" + r.URL.EscapedPath() + "\n" + r.URL.Query().Encode() + "\n"
	for name := range strings.SplitSeq(fields[2], ";") {
		canonical += name + ":" + r.Header.Get(name) + "\n"
	}
	canonical += "\n" + fields[2] + "\n" + r.Header.Get("X-Amz-Content-Sha256")
	signed := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), fields[1], sha256.Sum256([]byte(canonical)))
	key := []byte("AWS4role-secret")
	for _, step := range append(strings.Split(fields[1], "/"), signed) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(step))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key) == fields[3]
}

func (m *mockCloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m.mu.Lock()
	defer m.mu.Unlock()
	w.Header().Set("ETag", `"tag"`)
	status, answer := m.answer(r, body)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, answer)
}

func (m *mockCloud) answer(r *http.Request, body []byte) (status int, text string) {
	name, inBucket := strings.CutPrefix(r.URL.Path, mockRoot)
	switch query := r.URL.Query(); {
	case r.URL.Path == "/latest/api/token" || r.URL.Path == "/latest/meta-data/iam/security-credentials/":
		return http.StatusOK, "mock"
	case r.URL.Path == "/task" || r.URL.Path == "/latest/meta-data/iam/security-credentials/mock":
		return http.StatusOK, roleKeysDoc
	case !inBucket || !isSignedByRole(r):
		return http.StatusForbidden, "<Error><Code>AccessDenied</Code></Error>"
	case len(body) > maxMockPut:
		return http.StatusBadRequest, "<Error><Code>EntityTooLarge</Code></Error>"
	case name == "" && query.Has("uploads"):
		for name := range m.parts {
			text += "<Upload><Key>" + name + "</Key><UploadId>1</UploadId></Upload>"
		}
		return http.StatusOK, "<ListMultipartUploadsResult>" + text + "</ListMultipartUploadsResult>"
	case name == "":
		return http.StatusOK, "<ListBucketResult></ListBucketResult>"
	case r.Method == http.MethodGet:
		return http.StatusNotFound, "<Error><Code>NoSuchKey</Code></Error>"
	case r.Method == http.MethodDelete:
		delete(m.parts, name)
		return http.StatusNoContent, ""
	case query.Has("uploads"):
		m.parts[name] = map[string][]byte{}
		return http.StatusOK, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>"
	case query.Has("partNumber"):
		m.parts[name][query.Get("partNumber")] = body
	case query.Has("uploadId"):
		m.objects[name] = nil
		for _, number := range slices.Sorted(maps.Keys(m.parts[name])) {
			m.objects[name] = append(m.objects[name], m.parts[name][number]...)
		}
		delete(m.parts, name)
		return http.StatusOK, "<CompleteMultipartUploadResult><Bucket>history</Bucket></CompleteMultipartUploadResult>"
	default:
		m.objects[name] = body
	}
	return http.StatusOK, ""
}

func TestExportInPartsWithARolesKeysToAnEndpointWithAPath(t *testing.T) {
	dir := t.TempDir()
	proxytest.MustRun(t, dir, "exec", "--sync-mode", "temporal", `CREATE EXTENSION pgcrypto; CREATE TABLE t (id int PRIMARY KEY, noise bytea);
		INSERT INTO t SELECT n, gen_random_bytes(1000) FROM generate_series(1, 18000) n`)
	for role, variable := range map[string]string{"/task": "AWS_CONTAINER_CREDENTIALS_FULL_URI", "/": "AWS_EC2_METADATA_SERVICE_ENDPOINT"} {
		t.Run(variable, func(t *testing.T) {
			const cutOff = "shop/public/t/data/yoda_to_month=null/000000000001_live_0_2_1234.parquet"
			cloud := &mockCloud{objects: map[string][]byte{}, parts: map[string]map[string][]byte{cutOff: {}, "shop/another's": {}}}
			server := httptest.NewServer(cloud)
			defer server.Close()
			t.Setenv("AWS_ENDPOINT_URL", server.URL+"/storage/v1/s3")
			t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.URL)
			export := []string{"export", "--to", "s3://history/shop"}
			if _, stderr, err := proxytest.Run(t, dir, export...); err == nil {
				t.Errorf("the export had keys although the metadata service is disabled: %s", stderr)
			}
			t.Setenv(variable, server.URL+role)
			t.Setenv("AWS_EC2_METADATA_DISABLED", fmt.Sprint(role != "/"))
			proxytest.MustRun(t, dir, export...)

			root := t.TempDir()
			for name, content := range cloud.objects {
				path := filepath.Join(root, name)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
					t.Fatal(err)
				}
			}
			if got := readFiles(t, filepath.Join(root, "shop"), "t", "SELECT sum(octet_length(noise))::text FROM FILES"); got != "18000000" {
				t.Errorf("the bucket has %s bytes of values", got)
			}
			if left := slices.Collect(maps.Keys(cloud.parts)); !slices.Equal(left, []string{"shop/another's"}) {
				t.Errorf("unfinished uploads: %q", left)
			}
		})
	}
}
