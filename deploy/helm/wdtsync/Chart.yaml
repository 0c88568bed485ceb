apiVersion: v2
name: wdtsync
description: Wangdiantong (旺店通) documents, through your Kafka, into your MySQL
type: application
version: 0.2.0
appVersion: "0.2.0"
