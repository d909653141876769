locals {
  issuer = "https://${aws_s3_bucket.oidc.bucket_regional_domain_name}"
}

# Anyone may read this bucket. It holds only public keys.
resource "aws_s3_bucket" "oidc" {
  bucket_prefix = "prod-oidc-"
}

resource "aws_s3_bucket_public_access_block" "oidc" {
  bucket                  = aws_s3_bucket.oidc.id
  block_public_acls       = true
  ignore_public_acls      = true
  block_public_policy     = false
  restrict_public_buckets = false
}

resource "aws_s3_bucket_policy" "oidc" {
  bucket = aws_s3_bucket_public_access_block.oidc.bucket
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "s3:GetObject", Principal = "*", Resource = "${aws_s3_bucket.oidc.arn}/*" }]
  })
}

resource "aws_s3_object" "oidc" {
  for_each = toset(["discovery", "jwks"])

  bucket       = aws_s3_bucket_policy.oidc.bucket
  key          = k8spki_rollout.this.oidc["${each.key}_path"]
  content      = k8spki_rollout.this.oidc[each.key]
  content_type = "application/json"
}

resource "aws_iam_openid_connect_provider" "cluster" {
  url            = local.issuer
  client_id_list = ["sts.amazonaws.com"]

  depends_on = [aws_s3_object.oidc]
}

# For pods of the service account "backup" in the namespace "ops".
resource "aws_iam_role" "backup" {
  name_prefix = "prod-backup-"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRoleWithWebIdentity"
      Principal = { Federated = aws_iam_openid_connect_provider.cluster.arn }
      Condition = {
        StringEquals = {
          "${aws_s3_bucket.oidc.bucket_regional_domain_name}:aud" = "sts.amazonaws.com"
          "${aws_s3_bucket.oidc.bucket_regional_domain_name}:sub" = "system:serviceaccount:ops:backup"
        }
      }
    }]
  })
}
