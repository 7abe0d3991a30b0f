package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/minio/minio-go/v7"
)

// bucket is a store in S3, or in a server that speaks its protocol.
type bucket struct {
	client       *minio.Client
	name, prefix string
	// isPrefixed is set if each request is signed again, which one whose body is signed in chunks cannot be.
	isPrefixed bool
}

func openBucket(location string) (Store, error) {
	name, prefix, _ := strings.Cut(strings.TrimPrefix(location, "s3://"), "/")
	if name == "" || strings.ContainsAny(location, "@?") {
		return nil, errors.New("an S3 location has the form s3://bucket/prefix; keys and the endpoint come from the AWS_* variables")
	}
	client, isPrefixed, err := newClient()
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", location, err)
	}
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		prefix += "/"
	}
	return &bucket{client, name, prefix, isPrefixed}, nil
}

func (b *bucket) URL() string { return strings.TrimSuffix("s3://"+b.name+"/"+b.prefix, "/") }

func (b *bucket) List(ctx context.Context, isOurs func(string) bool) (names []string, err error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, object.Err
		}
		names = append(names, strings.TrimPrefix(object.Key, b.prefix))
	}
	return names, errors.Join(b.abortUploads(ctx, isOurs), ctx.Err())
}

// abortUploads removes the parts that a crash has left, which no listing shows and which may hold erased rows.
func (b *bucket) abortUploads(ctx context.Context, isOurs func(string) bool) (err error) {
	for upload := range b.client.ListIncompleteUploads(ctx, b.name, b.prefix, true) {
		// Keys that may not list uploads can still make them, and a failed listing names no file.
		if isOurs(strings.TrimPrefix(upload.Key, b.prefix)) {
			err = errors.Join(err, minio.Core{Client: b.client}.AbortMultipartUpload(ctx, b.name, upload.Key, upload.UploadID))
		}
	}
	return err
}

func (b *bucket) Read(ctx context.Context, name string) ([]byte, error) {
	object, err := b.client.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	defer object.Close()
	content, err := io.ReadAll(object)
	return content, translate(err)
}

func translate(err error) error {
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return fs.ErrNotExist
	}
	return err
}

func (b *bucket) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	_, err := b.client.PutObject(ctx, b.name, b.prefix+name, content, size, minio.PutObjectOptions{DisableContentSha256: b.isPrefixed})
	return err
}

func (b *bucket) Open(ctx context.Context, name string) (Content, error) {
	object, err := b.client.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	if _, err := object.Stat(); err != nil {
		_ = object.Close() // It repeats the error.
		return nil, translate(err)
	}
	return object, nil
}

func (b *bucket) Copy(ctx context.Context, from, to string) error {
	_, err := b.client.ComposeObject(ctx,
		minio.CopyDestOptions{Bucket: b.name, Object: b.prefix + to}, minio.CopySrcOptions{Bucket: b.name, Object: b.prefix + from})
	return err
}

func (b *bucket) Sync() error { return nil }

func (b *bucket) Remove(ctx context.Context, name string) error {
	return b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
}
