package store

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"github.com/minio/minio-go/v7/pkg/signer"
)

// roleTimeout bounds each request for a role's keys, which nothing answers on a machine without one.
const roleTimeout = 3 * time.Second

// newClient takes its endpoint, region and keys from the standard AWS variables and files.
func newClient() (client *minio.Client, isPrefixed bool, err error) {
	endpoint, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" {
		return nil, false, errors.New("AWS_ENDPOINT_URL must be a URL such as https://host:port")
	}
	options := &minio.Options{
		Creds: keyChain(), Secure: endpoint.Scheme != "http", Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")), MaxRetries: 3,
	}
	prefix := strings.TrimRight(endpoint.Path, "/")
	if prefix != "" {
		transport, err := minio.DefaultTransport(options.Secure)
		if err != nil {
			return nil, false, err
		}
		options.Region, options.BucketLookup = cmp.Or(options.Region, "us-east-1"), minio.BucketLookupPath
		options.Transport = prefixed{transport, prefix, options.Region, options.Creds}
	}
	client, err = minio.New(endpoint.Host, options)
	return client, prefix != "", err
}

// keyChain tries the variables, the shared file, and then the role of the pod, task or machine.
func keyChain() *credentials.Credentials {
	chain, role := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}, &credentials.IAM{Client: &http.Client{Timeout: roleTimeout}}
	switch {
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		role.Endpoint = cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL"))
	case os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "" || os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
	case strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true"):
		return credentials.NewChainCredentials(chain)
	default:
		role.Endpoint = strings.TrimRight(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
	}
	return credentials.NewChainCredentials(append(chain, role))
}

// prefixed puts an endpoint's path, for which the library has no place, in front of each request's, and signs it again.
type prefixed struct {
	next           http.RoundTripper
	prefix, region string
	keys           *credentials.Credentials
}

func (p prefixed) RoundTrip(request *http.Request) (*http.Response, error) {
	keys, err := p.keys.GetWithContext(nil)
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.URL.Path, request.URL.RawPath = p.prefix+request.URL.Path, s3utils.EncodePath(p.prefix)+request.URL.EscapedPath()
	return p.next.RoundTrip(signer.SignV4(*request, keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, p.region))
}
